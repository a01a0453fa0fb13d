package deployment

// StackName is the name of the stack that the CDK app deploys.
const StackName = "joinwatch"

// The outputs of the stack, by which the command line finds a deployment.
const (
	OutputTable       = "TableName"
	OutputBucket      = "BucketName"
	OutputTopic       = "TopicArn"
	OutputCheckRole   = "CheckRoleArn"
	OutputCheckQueue  = "CheckQueueUrl"
	OutputNotifyQueue = "NotifyQueueUrl"
	// OutputDocument names the SSM document, and exists only with one.
	OutputDocument = "DocumentName"
	// OutputVPCCheckQueues has the form of EnvVPCCheckQueues, and exists only with a check function in a VPC.
	OutputVPCCheckQueues = "VpcCheckQueues"
)

// The two ways in which the configuration reaches a function: the path of a file, or its text.
const (
	EnvConfigFile = "JOINWATCH_CONFIG_FILE"
	EnvConfig     = "JOINWATCH_CONFIG"
)

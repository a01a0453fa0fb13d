package infra

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssqs"
	"github.com/aws/jsii-runtime-go"

	"github.com/joinwatch/joinwatch/internal/deployment"
)

// timeout leaves a pass that used its whole budget the time to write its results.
const timeout = deployment.PassBudget + 15*time.Second

// A program is one of the folders of functions/, and how it is run.
type program struct {
	name, description string
	memoryMB          float64
	batchSize         float64
	// concurrency is bounded at the queue. Reserving it would fail in a new account, whose whole limit may be 10.
	concurrency float64
}

var (
	intake = program{"intake", "joinwatch: turns events into watches", 256, 100, 2}
	check  = program{"check", "joinwatch: diagnoses the watched instances of a cluster", 512, 1, 5}
	notify = program{"notify", "joinwatch: delivers alerts", 128, 1, 2}

	programs = []program{intake, check, notify}
)

func (b *builder) addFunctions() {
	b.functions = []awslambda.Function{
		b.addFunction("Intake", intake, b.intakeRole, b.intakeQueue),
		b.addFunction("Check", check, b.checkRole, b.checkQueue),
		b.addFunction("Notify", notify, b.notifyRole, b.notifyQueue),
	}
	for _, vpc := range b.vpcs {
		function := b.addFunction("Check-"+vpc.VPCID, check, b.checkRole, vpc.queue)
		// The CDK's own Vpc needs a look-up in the account, or the subnets' zones.
		resourceOf(function).AddPropertyOverride(new("VpcConfig"), map[string]any{
			"SubnetIds":        vpc.SubnetIDs,
			"SecurityGroupIds": b.securityGroups(vpc),
		})
		b.functions = append(b.functions, function)
	}
}

func (b *builder) addFunction(id string, program program, role awsiam.Role, queue awssqs.Queue) awslambda.Function {
	logs := awslogs.NewLogGroup(b.scope, new(id+"Logs"), &awslogs.LogGroupProps{EncryptionKey: b.key, RemovalPolicy: awscdk.RemovalPolicy_DESTROY})
	resourceOf(logs).AddPropertyOverride(new("RetentionInDays"), b.config.Deployment.LogDays)
	allow(role, []*string{logs.LogGroupArn()}, "logs:CreateLogStream", "logs:PutLogEvents")
	allow(role, []*string{queue.QueueArn()}, "sqs:DeleteMessage", "sqs:GetQueueAttributes", "sqs:ReceiveMessage")

	function := awslambda.NewFunction(b.scope, &id, &awslambda.FunctionProps{
		Description:  &program.description,
		Runtime:      awslambda.Runtime_PROVIDED_AL2023(),
		Architecture: awslambda.Architecture_ARM_64(),
		Handler:      new("bootstrap"),
		Code:         b.code[program.name],
		Layers:       b.layers,
		Environment:  b.environment(),
		MemorySize:   &program.memoryMB,
		Timeout:      duration(timeout),
		Role:         role,
		LogGroup:     logs,
	})
	mapping := &awslambda.EventSourceMappingOptions{
		EventSourceArn:          queue.QueueArn(),
		BatchSize:               &program.batchSize,
		MaxConcurrency:          &program.concurrency,
		ReportBatchItemFailures: new(true),
	}
	if !*queue.Fifo() {
		// SQS gives more than ten messages at once only with a window.
		mapping.MaxBatchingWindow = duration(time.Second)
	}
	function.AddEventSourceMapping(new("Queue"), mapping)
	return function
}

func (b *builder) environment() *map[string]*string {
	variables := map[string]*string{
		deployment.EnvName:        awscdk.Aws_STACK_NAME(),
		deployment.EnvAccount:     b.stack.Account(),
		deployment.EnvTable:       b.table.TableName(),
		deployment.EnvBucket:      b.bucket.BucketName(),
		deployment.EnvCheckQueue:  b.checkQueue.QueueUrl(),
		deployment.EnvNotifyQueue: b.notifyQueue.QueueUrl(),
		deployment.EnvTopic:       b.topic.TopicArn(),
		deployment.EnvCheckRole:   b.checkRole.RoleArn(),
	}
	if len(b.vpcs) > 0 {
		variables[deployment.EnvVPCCheckQueues] = b.vpcQueueURLs()
	}
	if b.documentName != nil {
		variables[deployment.EnvDocument] = b.documentName
	}
	maps.Copy(variables, b.configVariables)
	return &variables
}

// securityGroups returns the groups that were given, or else a new one that only lets HTTPS out.
func (b *builder) securityGroups(vpc vpc) *[]*string {
	if len(vpc.SecurityGroupIDs) > 0 {
		return jsii.Strings(vpc.SecurityGroupIDs...)
	}
	var egress []any
	for _, port := range b.ports(vpc) {
		egress = append(egress, &awsec2.CfnSecurityGroup_EgressProperty{
			IpProtocol: new("tcp"), FromPort: &port, ToPort: &port, CidrIp: new("0.0.0.0/0"),
			Description: new("Kubernetes and AWS APIs"),
		})
	}
	group := awsec2.NewCfnSecurityGroup(b.scope, new("SecurityGroup-"+vpc.VPCID), &awsec2.CfnSecurityGroupProps{
		GroupDescription:    new("joinwatch check function"),
		VpcId:               &vpc.VPCID,
		SecurityGroupEgress: egress,
	})
	return &[]*string{group.AttrGroupId()}
}

// ports lists 443 and the ports of the VPC's clusters that are not EKS, such as kubeadm's 6443.
func (b *builder) ports(vpc vpc) []float64 {
	ports := []float64{443}
	for _, cluster := range b.config.Clusters {
		endpoint, err := url.Parse(cluster.Endpoint)
		if err != nil || cluster.Network == nil || cluster.Network.VPCID != vpc.VPCID {
			continue
		}
		if port, err := strconv.ParseFloat(endpoint.Port(), 64); err == nil && !slices.Contains(ports, port) {
			ports = append(ports, port)
		}
	}
	return ports
}

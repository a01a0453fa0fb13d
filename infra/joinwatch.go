// Package infra deploys joinwatch with the AWS CDK. New adds it to a stack of any CDK app.
package infra

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awskms"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssns"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/joinwatch/joinwatch/internal/deployment"
	"github.com/joinwatch/joinwatch/shared/config"
)

// Props are the settings of a deployment. The zero value watches every EKS cluster of the account and region.
type Props struct {
	// Config is the content of the YAML configuration file.
	Config []byte
	// FunctionsDir holds FUNCTION/bootstrap for each function, built for Linux on arm64.
	// When it is empty, the functions are compiled from this module with the go command.
	FunctionsDir string
}

// Joinwatch is one deployment, in one account and region.
type Joinwatch struct {
	constructs.Construct
	// Topic receives the alerts.
	Topic awssns.ITopic
	// CheckRole is the role that each watched cluster must map.
	CheckRole awsiam.IRole

	outputs map[string]*string
}

// New adds joinwatch to the stack that holds scope.
func New(scope constructs.Construct, id string, props Props) (*Joinwatch, error) {
	b, err := newBuilder(scope, id, props.Config)
	if err != nil {
		return nil, err
	}
	if err := b.useAssets(props); err != nil {
		return nil, err
	}
	return b.build()
}

// AddOutputs gives the stack the outputs by which the command line finds the deployment.
func (j *Joinwatch) AddOutputs() {
	stack := awscdk.Stack_Of(j.Construct)
	for _, name := range slices.Sorted(maps.Keys(j.outputs)) {
		awscdk.NewCfnOutput(stack, &name, &awscdk.CfnOutputProps{Value: j.outputs[name]})
	}
}

// A builder holds what the parts of a deployment share. The IDs of its constructs never depend
// on the configuration, so that changing it replaces nothing.
type builder struct {
	scope  constructs.Construct
	stack  awscdk.Stack
	config *config.Config
	// key is the customer's KMS key, or nil.
	key awskms.IKey

	packaging
	storage
	plumbing
	nodeLogs
	intakeRole, checkRole, notifyRole awsiam.Role
	functions                         []awslambda.Function
}

func newBuilder(scope constructs.Construct, id string, text []byte) (*builder, error) {
	settings, err := config.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("joinwatch configuration: %w", err)
	}
	stack := awscdk.Stack_Of(scope)
	if err := checkPlace(settings, known(stack.Account()), known(stack.Region())); err != nil {
		return nil, fmt.Errorf("joinwatch configuration: %w", err)
	}
	b := &builder{
		scope:  constructs.NewConstruct(scope, &id),
		stack:  stack,
		config: settings.For(known(stack.Account()), known(stack.Region())),
	}
	if count := len(networks(b.config.Clusters)); count > maxVPCs {
		return nil, fmt.Errorf("joinwatch configuration: its clusters are in %d VPCs, and one stack has room for %d; reach several from one VPC", count, maxVPCs)
	}
	if arn := settings.Deployment.KMSKeyARN; arn != "" {
		b.key = awskms.Key_FromKeyArn(b.scope, new("Key"), &arn)
	}
	return b, nil
}

// checkPlace refuses settings that would otherwise be dropped in silence, or fail half-way through a deployment.
func checkPlace(settings *config.Config, account, region string) error {
	var problems []error
	for _, cluster := range settings.Clusters {
		if cluster.Account != "" && account == "" || cluster.Region != "" && region == "" {
			problems = append(problems, fmt.Errorf("cluster %s names an account or region, and the stack has none; list it under deployment.targets", cluster.Name))
		}
	}
	for _, regional := range []struct{ key, arn string }{
		{"kmsKeyArn", settings.Deployment.KMSKeyARN},
		{"alarmTopicArn", cmp.Or(settings.Deployment.AlarmTopicARN, settings.Deployment.TopicARN)},
	} {
		if regional.arn != "" && region != "" && !strings.Contains(regional.arn, ":"+region+":") {
			problems = append(problems, fmt.Errorf("deployment.%s must be in the stack's region, %s, and %s is not; give each region a file of its own", regional.key, region, regional.arn))
		}
	}
	return errors.Join(problems...)
}

// known returns a value that is fixed at synthesis, or "" for one that only deployment gives.
func known(value *string) string {
	if *awscdk.Token_IsUnresolved(value) {
		return ""
	}
	return *value
}

func (b *builder) build() (*Joinwatch, error) {
	b.addStorage()
	b.addPlumbing()
	b.addRoles()
	if err := b.addNodeLogs(); err != nil {
		return nil, err
	}
	b.addAccessEntries()
	b.addFunctions()
	b.addMonitoring()

	outputs := map[string]*string{
		deployment.OutputTable:       b.table.TableName(),
		deployment.OutputBucket:      b.bucket.BucketName(),
		deployment.OutputTopic:       b.topic.TopicArn(),
		deployment.OutputCheckRole:   b.checkRole.RoleArn(),
		deployment.OutputCheckQueue:  b.checkQueue.QueueUrl(),
		deployment.OutputNotifyQueue: b.notifyQueue.QueueUrl(),
	}
	if len(b.vpcs) > 0 {
		outputs[deployment.OutputVPCCheckQueues] = b.vpcQueueURLs()
	}
	if b.documentName != nil {
		outputs[deployment.OutputDocument] = b.documentName
	}
	return &Joinwatch{Construct: b.scope, Topic: b.topic, CheckRole: b.checkRole, outputs: outputs}, nil
}

// arn is the ARN of a resource of the stack's own account and region.
func (b *builder) arn(service, resource string) *string {
	return new(fmt.Sprintf("arn:%s:%s:%s:%s:%s", *awscdk.Aws_PARTITION(), service, *b.stack.Region(), *b.stack.Account(), resource))
}

// resourceOf returns the CloudFormation resource behind a construct.
func resourceOf(construct constructs.IConstruct) awscdk.CfnResource {
	return construct.Node().DefaultChild().(awscdk.CfnResource)
}

// suppress accepts a finding of cdk-nag. It writes the metadata that cdk-nag reads, so that an app
// which does not use cdk-nag need not load it.
func suppress(construct constructs.IConstruct, rule, reason string) {
	entry := map[string]any{"id": "AwsSolutions-" + rule, "reason": reason}
	if rule == wildcardRule {
		// A wildcard in an action stays a finding.
		entry["applies_to"] = []any{map[string]any{"regex": "/^Resource::/"}}
	}
	resourceOf(construct).AddMetadata(new("cdk_nag"), map[string]any{"rules_to_suppress": []any{entry}})
}

const wildcardRule = "IAM5"

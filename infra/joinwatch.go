// Package infra deploys joinwatch with the AWS CDK. New adds it to a stack of any CDK app.
package infra

import (
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssns"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/joinwatch/joinwatch/infra/internal/stacks"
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

	built *stacks.Deployment
}

// New adds joinwatch to the stack that holds scope.
func New(scope constructs.Construct, id string, props Props) (*Joinwatch, error) {
	j := &Joinwatch{}
	// This makes j itself known to the CDK, which would refuse a struct that merely embeds a construct.
	constructs.NewConstruct_Override(j, scope, &id)
	built, err := stacks.Build(j, props.Config, props.FunctionsDir)
	if err != nil {
		return nil, err
	}
	j.Topic, j.CheckRole, j.built = built.Topic, built.CheckRole, built
	return j, nil
}

// AddOutputs gives the stack the outputs by which the command line finds the deployment. Their
// names, such as TableName and TopicArn, are fixed; the CDK panics if the stack has one already.
func (j *Joinwatch) AddOutputs() { j.built.AddOutputs() }

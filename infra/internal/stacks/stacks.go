package stacks

import (
	"fmt"
	"os"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/joinwatch/joinwatch/internal/deployment"
	"github.com/joinwatch/joinwatch/shared/config"
)

const (
	description = "joinwatch: diagnoses EC2 instances that fail to become Kubernetes nodes"
	// constructID begins every logical ID. Changing it would replace the table, the bucket and the roles.
	constructID = "Joinwatch"
)

// Add adds a stack named joinwatch for each of the configuration's targets. With no
// targets it adds one, for the account and region that the CDK is run in.
func Add(app awscdk.App, text []byte, functionsDir string) error {
	settings, err := config.Parse(text)
	if err != nil {
		return fmt.Errorf("joinwatch configuration: %w", err)
	}
	if len(settings.Deployment.Targets) == 0 {
		var current *awscdk.Environment
		if account, region := os.Getenv("CDK_DEFAULT_ACCOUNT"), os.Getenv("CDK_DEFAULT_REGION"); account != "" && region != "" {
			current = &awscdk.Environment{Account: &account, Region: &region}
		}
		return addStack(app, deployment.StackName, current, text, functionsDir)
	}
	if err := checkTargets(settings); err != nil {
		return fmt.Errorf("joinwatch configuration: %w", err)
	}
	for _, target := range settings.Deployment.Targets {
		id := deployment.StackName + "-" + target.Account + "-" + target.Region
		if err := addStack(app, id, &awscdk.Environment{Account: &target.Account, Region: &target.Region}, text, functionsDir); err != nil {
			return err
		}
	}
	return nil
}

func addStack(app awscdk.App, id string, environment *awscdk.Environment, text []byte, functionsDir string) error {
	stack := awscdk.NewStack(app, &id, &awscdk.StackProps{StackName: new(deployment.StackName), Description: new(description), Env: environment})
	built, err := Build(constructs.NewConstruct(stack, new(constructID)), text, functionsDir)
	if err != nil {
		return err
	}
	built.AddOutputs()
	return nil
}

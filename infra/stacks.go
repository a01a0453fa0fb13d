package infra

import (
	"cmp"
	"fmt"
	"os"

	"github.com/aws/aws-cdk-go/awscdk/v2"

	"github.com/joinwatch/joinwatch/internal/deployment"
	"github.com/joinwatch/joinwatch/shared/config"
)

const (
	description = "joinwatch: diagnoses EC2 instances that fail to become Kubernetes nodes"
	// constructID begins every logical ID. Changing it would replace the table and the bucket.
	constructID = "Joinwatch"
)

// AddStacks adds a stack named joinwatch for each of the configuration's targets. With no
// targets it adds one, for the account and region that the CDK is run in.
func AddStacks(app awscdk.App, props Props) error {
	settings, err := config.Parse(props.Config)
	if err != nil {
		return fmt.Errorf("joinwatch configuration: %w", err)
	}
	if len(settings.Deployment.Targets) == 0 {
		var current *awscdk.Environment
		if account, region := os.Getenv("CDK_DEFAULT_ACCOUNT"), os.Getenv("CDK_DEFAULT_REGION"); account != "" && region != "" {
			current = &awscdk.Environment{Account: &account, Region: &region}
		}
		return addStack(app, deployment.StackName, current, props)
	}
	if err := checkTargets(settings); err != nil {
		return fmt.Errorf("joinwatch configuration: %w", err)
	}
	for _, target := range settings.Deployment.Targets {
		id := deployment.StackName + "-" + target.Account + "-" + target.Region
		if err := addStack(app, id, &awscdk.Environment{Account: &target.Account, Region: &target.Region}, props); err != nil {
			return err
		}
	}
	return nil
}

func addStack(app awscdk.App, id string, environment *awscdk.Environment, props Props) error {
	stack := awscdk.NewStack(app, &id, &awscdk.StackProps{StackName: new(deployment.StackName), Description: new(description), Env: environment})
	joinwatch, err := New(stack, constructID, props)
	if err != nil {
		return err
	}
	joinwatch.AddOutputs()
	return nil
}

// checkTargets refuses a cluster that no stack would watch, and a VPC that several would attach to.
func checkTargets(settings *config.Config) error {
	for _, cluster := range settings.Clusters {
		targets := 0
		for _, target := range settings.Deployment.Targets {
			if cmp.Or(cluster.Account, target.Account) == target.Account && cmp.Or(cluster.Region, target.Region) == target.Region {
				targets++
			}
		}
		switch {
		case targets == 0:
			return fmt.Errorf("cluster %s is in an account or region that deployment.targets does not list", cluster.Name)
		case targets > 1 && cluster.Network != nil:
			return fmt.Errorf("cluster %s has a network, so it needs the account and region of one target", cluster.Name)
		}
	}
	return nil
}

package stacks

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/joinwatch/joinwatch/shared/config"
)

// The checks of this file refuse settings that would otherwise be dropped in silence, fail half-way
// through a deployment, or deploy and then deliver nothing.

const (
	// maxVPCs keeps the check role's policies, and the functions' environment, within AWS's limits.
	maxVPCs = 10
	// What Lambda allows one function.
	maxSubnets, maxSecurityGroups = 16, 5
)

// checkPlace takes "" for an account or region that only deployment gives.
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

func checkKeys(existing config.Deployment) error {
	var problems []error
	for _, key := range append([]string{existing.KMSKeyARN}, existing.SecretKMSKeyARNs...) {
		if key != "" && !strings.Contains(key, ":key/") {
			problems = append(problems, fmt.Errorf("%s is not a key's own ARN, and IAM grants nothing through an alias; aws kms describe-key prints the key's", key))
		}
	}
	return errors.Join(problems...)
}

func checkNetworks(networks []config.Network) error {
	var problems []error
	if len(networks) > maxVPCs {
		problems = append(problems, fmt.Errorf("its clusters are in %d VPCs, and one stack has room for %d; reach several from one VPC", len(networks), maxVPCs))
	}
	for _, network := range networks {
		if len(network.SubnetIDs) > maxSubnets || len(network.SecurityGroupIDs) > maxSecurityGroups {
			problems = append(problems, fmt.Errorf("the clusters of %s name %d subnets and %d security groups in all, and their one function takes %d and %d; name the same ones for each",
				network.VPCID, len(network.SubnetIDs), len(network.SecurityGroupIDs), maxSubnets, maxSecurityGroups))
		}
	}
	return errors.Join(problems...)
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

package infra

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsssm"

	"github.com/joinwatch/joinwatch/internal/deployment"
	"github.com/joinwatch/joinwatch/internal/nodelogs"
)

// nodeLogs is all that joinwatch has of Systems Manager. It is empty when that is switched off.
type nodeLogs struct {
	document     awsssm.CfnDocument
	documentName *string
	runCommand   awsiam.Policy
}

func (b *builder) addNodeLogs() error {
	if !b.config.SSM {
		return nil
	}
	text, err := nodelogs.Document()
	if err != nil {
		return err
	}
	var content map[string]any
	if err := json.Unmarshal(text, &content); err != nil {
		return fmt.Errorf("read the SSM document: %w", err)
	}
	b.document = awsssm.NewCfnDocument(b.scope, new("NodeLogs"), &awsssm.CfnDocumentProps{
		DocumentType: new("Command"),
		TargetType:   new("/AWS::EC2::Instance"),
		UpdateMethod: new("NewVersion"),
		Content:      content,
	})
	b.documentName = b.document.Ref()

	// SendCommand must be allowed on both the document and the instance.
	statements := []awsiam.PolicyStatement{
		statement(anything, nil, "ssm:DescribeInstanceInformation", "ssm:GetCommandInvocation"),
		statement([]*string{b.arn("ssm", "document/"+*b.documentName)}, nil, "ssm:SendCommand"),
	}
	// A condition's key takes no wildcard, so a tag with the cluster's name in its key needs that name.
	tags := deployment.ClusterNameTags()
	for _, cluster := range b.config.Clusters {
		tags = append(tags, deployment.ClusterTagPrefix+cluster.Name)
	}
	for _, name := range b.config.Watch.Names {
		if !strings.ContainsAny(name, `*?[\`) {
			tags = append(tags, deployment.ClusterTagPrefix+name)
		}
	}
	for _, tag := range union(tags) {
		tagged := condition("Null", "ssm:resourceTag/"+tag, "false")
		statements = append(statements, statement([]*string{b.arn("ec2", "instance/*")}, tagged, "ssm:SendCommand"))
	}
	b.runCommand = awsiam.NewPolicy(b.scope, new("RunCommand"), &awsiam.PolicyProps{Roles: &[]awsiam.IRole{b.checkRole}, Statements: &statements})
	suppress(b.runCommand, wildcardRule, "Instances are limited by tag, and the actions that read a command's result take no resource.")
	return nil
}

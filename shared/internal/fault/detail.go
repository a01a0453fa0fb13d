package fault

import "strings"

var (
	dialled = lazy(`dial\s+tcp[46]?\s+((?:\d{1,3}(?:\.\d{1,3}){3}|\[[0-9a-fA-F:]+\]):\d+)`)

	deniedAction = lazy(`perform:?\s+([a-z0-9-]+:[A-Z]\w+)`)
	namedAction  = lazy(`\b((?:ec2|ecr|eks|eks-auth|sts|s3|ssm):[A-Z]\w+)|(?:operation error|retrying request) (EC2|ECR|EKS Auth|EKS|STS|S3|SSM)(?:: |/)([A-Z]\w+)`)
	// The AWS CLI names the operation but not its service.
	cliOperation = lazy(`when calling the (\w+) operation`)
)

var cliServices = map[string]string{
	"DescribeInstances":         "ec2",
	"DescribeInstanceTypes":     "ec2",
	"DescribeTags":              "ec2",
	"DescribeCluster":           "eks",
	"GetAuthorizationToken":     "ecr",
	"GetCallerIdentity":         "sts",
	"AssumeRole":                "sts",
	"AssumeRoleWithWebIdentity": "sts",
}

func dialledAddress(message string) string {
	if !strings.Contains(message, "dial") {
		return ""
	}
	return last(dialled().FindAllStringSubmatch(message, -1), 1)
}

// actionOf prefers the action that IAM says it refused to the calls around it.
func actionOf(message string) string {
	if action := last(deniedAction().FindAllStringSubmatch(message, -1), 1); action != "" {
		return action
	}
	if named := namedAction().FindAllStringSubmatch(message, -1); named != nil {
		if action := last(named, 1); action != "" {
			return action
		}
		return strings.ReplaceAll(strings.ToLower(last(named, 2)), " ", "-") + ":" + last(named, 3)
	}
	operation := last(cliOperation().FindAllStringSubmatch(message, -1), 1)
	if service, known := cliServices[operation]; known {
		return service + ":" + operation
	}
	return ""
}

func last(matches [][]string, group int) string {
	if len(matches) == 0 {
		return ""
	}
	return matches[len(matches)-1][group]
}

package rules

import (
	"cmp"
	"strings"
)

func lookAt(summary string, commands ...string) func(Facts) Fix {
	return func(Facts) Fix { return Fix{Summary: summary, Commands: commands} }
}

func describePod(summary string) func(Facts) Fix {
	return func(f Facts) Fix {
		return Fix{Summary: summary, Commands: []string{command("kubectl describe pod -n kube-system %s", cmp.Or(f.Resource, "POD"))}}
	}
}

func describeNode(summary string) func(Facts) Fix {
	return func(f Facts) Fix {
		return Fix{Summary: summary, Commands: []string{command("kubectl describe node %s", cmp.Or(f.Node, "NODE"))}}
	}
}

func readConsole(f Facts) string {
	return command("aws ec2 get-console-output --latest --output text --instance-id %s", cmp.Or(f.InstanceID, "INSTANCE_ID"))
}

func readUserData(f Facts) string {
	return command("aws ec2 describe-instance-attribute --attribute userData --instance-id %s --query UserData.Value --output text | base64 -d",
		cmp.Or(f.InstanceID, "INSTANCE_ID"))
}

func printClusterSettings(f Facts) string {
	return command("aws eks describe-cluster --name %s --output yaml --query %s", cmp.Or(f.Cluster, "CLUSTER"),
		"cluster.{name:name,apiServerEndpoint:endpoint,certificateAuthority:certificateAuthority.data,cidr:kubernetesNetworkConfig.serviceIpv4Cidr||kubernetesNetworkConfig.serviceIpv6Cidr}")
}

func fixClusterSettings(summary string) func(Facts) Fix {
	return func(f Facts) Fix {
		return Fix{Summary: summary, Commands: []string{
			command("aws eks describe-cluster --name %s --query 'cluster.[name,endpoint,certificateAuthority.data]'", cmp.Or(f.Cluster, "CLUSTER")),
		}}
	}
}

const findCurrentAMI = "aws ssm get-parameter --name /aws/service/eks/optimized-ami/VERSION/amazon-linux-2023/x86_64/standard/recommended/image_id"

func attachManagedPolicy(summary, policy string) func(Facts) Fix {
	return func(f Facts) Fix {
		return Fix{Summary: summary, Commands: []string{
			command("aws iam attach-role-policy --role-name %s --policy-arn %s", cmp.Or(f.Role, "NODE_ROLE"), "arn:"+cmp.Or(f.Partition, "aws")+":iam::aws:policy/"+policy),
		}}
	}
}

func updateAddon(f Facts, options string) string {
	return command("aws eks update-addon --cluster-name %s --addon-name %s", cmp.Or(f.Cluster, "CLUSTER"), cmp.Or(f.Addon, "ADDON")) + " " + options
}

const keepingEdits = "--resolve-conflicts PRESERVE"

func upgradeAddon(f Facts, addon string) string {
	return command("aws eks update-addon --cluster-name %s --addon-name %s --addon-version VERSION --resolve-conflicts PRESERVE",
		cmp.Or(f.Cluster, "CLUSTER"), addon)
}

// allowInGroup is the command that adds a TCP rule to a security group. The peer is a group or a CIDR.
func allowInGroup(direction, group, port, peer string) string {
	who := "UserIdGroupPairs=[{GroupId=" + peer + "}]"
	switch {
	case strings.Contains(peer, ":"):
		who = "Ipv6Ranges=[{CidrIpv6=" + peer + "}]"
	case strings.Contains(peer, "/"):
		who = "IpRanges=[{CidrIp=" + peer + "}]"
	}
	return command("aws ec2 authorize-security-group-"+direction+" --group-id %s --ip-permissions %s",
		cmp.Or(group, "GROUP_ID"), "IpProtocol=tcp,FromPort="+port+",ToPort="+port+","+who)
}

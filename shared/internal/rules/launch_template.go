package rules

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/joinwatch/joinwatch/shared/internal/evidence"
	"github.com/joinwatch/joinwatch/shared/internal/fault"
	"github.com/joinwatch/joinwatch/shared/internal/resource"
)

var (
	kmsKeyARN        = pattern(`arn:aws[a-z-]*:kms:[a-z0-9-]+:\d{12}:key/[\w-]+`)
	amiID            = pattern(`\bami-[0-9a-f]{8,17}\b`)
	launchTemplateID = pattern(`\blt-[0-9a-f]{8,17}\b`)
)

var launchKMSKeyUnusable = refusedLaunch(Rule{
	ID:    "launch-kms-key-unusable",
	Title: "the KMS key of the EBS volume cannot be used",
	Explanation: "EC2 terminates each instance within seconds, before it boots, because it cannot encrypt its volumes. The key is " +
		"disabled, or its policy leaves out the role that launches. It may come from the template, the AMI or the account's default for EBS.",
	Link: "https://docs.aws.amazon.com/autoscaling/ec2/userguide/key-policy-requirements-EBS-encryption.html",
	Signs: []Sign{
		{Any: []string{
			"InvalidKMSKey.", "The KMS key provided is in an incorrect state",
			"encrypted with an inaccessible AWS KMS key", "encrypted with an inaccessible KMS key",
		}, Unless: []string{"CreateVolume", "provision volume"}},
		// Older launches say no more than this; the Auto Scaling guide gives the key as the cause.
		{Any: []string{"Client.InternalError", "Client error on launch"}, Confidence: Likely},
	},
	Describe: func(_ *evidence.Evidence, f *Finding) { f.Facts.Resource = kmsKeyARN.find(f.Last.Text) },
	Fix: func(f Facts) Fix {
		key := cmp.Or(f.Resource, "KEY_ARN")
		role := fmt.Sprintf("arn:%s:iam::%s:role/aws-service-role/autoscaling.amazonaws.com/AWSServiceRoleForAutoScaling",
			cmp.Or(f.Partition, "aws"), cmp.Or(f.Account, "ACCOUNT_ID"))
		return Fix{
			Summary: "Check that the key is enabled, and let the Auto Scaling service-linked role use it. With Karpenter, the controller's role needs the key instead.",
			Commands: []string{
				command("aws kms describe-key --key-id %s --query KeyMetadata.KeyState", key),
				command("aws kms create-grant --key-id %s --grantee-principal %s --operations Encrypt Decrypt ReEncryptFrom ReEncryptTo "+
					"GenerateDataKey GenerateDataKeyWithoutPlaintext DescribeKey CreateGrant", key, role),
			},
		}
	},
})

var launchAMIUnavailable = refusedLaunch(Rule{
	ID:    "launch-ami-unavailable",
	Title: "the AMI is gone, or this account may not use it",
	Explanation: "The launch names an AMI that was deregistered, disabled or made private, or that belongs to another region. " +
		"Running nodes are not affected. AWS makes its Windows AMIs private a few months after their release.",
	Link: "https://docs.aws.amazon.com/eks/latest/userguide/troubleshooting.html#not-authorized-for-images",
	Signs: []Sign{
		{Any: []string{"AmiIdNotFound", "InvalidAMIID", "Not authorized for images", "AMIAuthorizationFailure", "is pending, and cannot be run"}},
		{Any: []string{"The image id", "The AMI ID", "The specified AMI"}, Where: func(r *evidence.Record) bool {
			return mentions(r, "does not exist", "is no longer available", "is disabled", "has been disabled")
		}},
		// EKS, and Systems Manager, for an AMI family that has no build for this version of Kubernetes.
		{Any: []string{"is only supported for kubernetes versions"}, All: []string{"AMI Type"}},
		{Any: []string{"ParameterNotFound"}, Where: func(r *evidence.Record) bool {
			return mentions(r, "/aws/service/eks/optimized-ami", "/aws/service/bottlerocket")
		}},
		// Karpenter, pkg/providers/amifamily and pkg/controllers/nodeclass.
		{Any: []string{"AMISelector did not match any AMIs", "no amis exist given constraints", "failed to discover any AMIs for alias"}},
		// eksctl, pkg/ami.
		{Any: []string{"unable to determine AMI to use"}, Faults: []fault.Kind{fault.NoFault, fault.NotFound}},
		// Cluster API's AWS provider, services/ec2/ami.go; kOps, awsup.
		{Any: []string{"found no AMIs with the name", "could not find Image for"}},
	},
	Describe: func(_ *evidence.Evidence, f *Finding) { f.Facts.Resource = amiID.find(f.Last.Text) },
	Inspect: func(e *evidence.Evidence) []Finding {
		id, image := e.Instance.Value.ImageID, e.Image.Value
		switch {
		case e.Subject.Kind != resource.SubjectTemplate || !amiID.matches(id):
		case e.Image.Presence == resource.Absent:
			return configured("This account cannot see "+id+".", Facts{Resource: id}, cite(e.Instance.Origin, "ImageId: "+id))
		case image.State != "" && image.State != "available":
			return configured(id+" is "+image.State+".", Facts{Resource: id}, cite(e.Image.Origin, "State: "+image.State))
		}
		return nil
	},
	Fix: func(f Facts) Fix {
		return Fix{
			Summary:  "Move the group to a current AMI of this region, or have the owner share this one again.",
			Commands: []string{command("aws ec2 describe-images --include-deprecated --include-disabled --image-ids %s", cmp.Or(f.Resource, "AMI_ID"))},
		}
	},
})

var launchTemplateChanged = refusedLaunch(Rule{
	ID:    "launch-template-changed",
	Title: "the launch template was deleted, or changed behind EKS",
	Explanation: "The group's launch template or its version no longer exists, or the Auto Scaling group was pointed at a version " +
		"that EKS did not create. Running nodes are not affected; new ones differ from them or do not start.",
	Link: nodegroupErrorsLink,
	Signs: []Sign{
		{Any: []string{"Ec2LaunchTemplateNotFound", "Ec2LaunchTemplateVersionMismatch", "Ec2LaunchTemplateVersionNotFound"}},
		// Karpenter creates its templates again by itself.
		{
			Any:   []string{"InvalidLaunchTemplateId.", "InvalidLaunchTemplateName.NotFound", "The specified launch template", "Launch template version does not exist"},
			Where: func(r *evidence.Record) bool { return mentions(r, "NotFound", "does not exist") }, Confidence: Likely,
		},
		{Any: []string{"has a new version"}, All: []string{"Launch Template", "Auto Scaling group"}},
		{Any: []string{"couldn't find the Amazon EC2 launch template"}},
	},
	Describe: func(_ *evidence.Evidence, f *Finding) { f.Facts.Resource = launchTemplateID.find(f.Last.Text) },
	Fix: func(f Facts) Fix {
		return Fix{
			Summary: "Point the Auto Scaling group back at the version that EKS created, and make changes by updating the node group. " +
				"If the template is gone, create a new node group.",
			Commands: []string{command("aws ec2 describe-launch-template-versions --launch-template-id %s", cmp.Or(f.Resource, "TEMPLATE_ID"))},
		}
	},
})

var launchResourceMissing = refusedLaunch(Rule{
	ID:    "launch-resource-missing",
	Title: "the launch names a resource that does not exist",
	Explanation: "The instance profile, role, security group, subnet or key pair of the launch was deleted, or never existed " +
		"in this region. An instance profile that is only seconds old gives the same error until IAM has propagated it.",
	Link: nodegroupErrorsLink,
	Signs: []Sign{
		{Any: []string{
			"IamInstanceProfileNotFound", "IamNodeRoleNotFound", "AutoScalingGroupNotFound", "InstanceProfileNameInvalid",
			"Invalid IAM Instance Profile", "iamInstanceProfile.name is invalid", "iamInstanceProfile.arn is invalid", "Invalid IamInstanceProfile",
			"InvalidKeyPair.NotFound", "The provided nodeRole is invalid",
			// Karpenter, pkg/controllers/nodeclass.
			"SubnetSelector did not match any Subnets", "SecurityGroupSelector did not match any SecurityGroups",
			"no subnets matched selector", "no security groups exist given constraints",
		}},
		// A cluster's own health uses these two codes as well.
		{Any: []string{"Ec2SecurityGroupNotFound", "Ec2SubnetNotFound"}, Unless: []string{"associated with your cluster"}, Where: func(r *evidence.Record) bool {
			return r.Object == "" || !clusterObject.matches(r.Object)
		}},
		{
			Any:   []string{"InvalidGroup.NotFound", "InvalidSubnetID.NotFound", "InvalidSecurityGroupID.NotFound", "The security group", "The subnet ID", "The key pair"},
			Where: func(r *evidence.Record) bool { return aboutLaunch(r) && mentions(r, "NotFound", "does not exist") },
		},
		// IAM, as Karpenter builds the instance profile of a node class.
		{Any: []string{"to instance profile"}, All: []string{"NoSuchEntity"}},
		// Cluster API's AWS provider, services/ec2/instances.go.
		{Any: []string{"no subnets available"}, All: []string{"failed to run machine"}},
	},
	Describe: func(_ *evidence.Evidence, f *Finding) { f.Facts.Resource = rejectedProfile.find(f.Last.Text) },
	Inspect:  inspectTemplateReferences,
	Fix: func(f Facts) Fix {
		fix := Fix{Summary: "Create the resource that the message names, or take it out of the launch template or the group. If it is new, wait a minute and launch again."}
		if f.Resource != "" {
			fix.Commands = []string{command("aws iam get-instance-profile --instance-profile-name %s", f.Resource)}
		} else {
			fix.Commands = []string{describeNodegroup(f, "nodegroup.health")}
		}
		return fix
	},
})

var (
	clusterObject   = pattern(`^cluster\b`)
	rejectedProfile = pattern(`Value \((?:\S*/)?([\w+=,.@-]+)\) for parameter iamInstanceProfile`)
	encodedDenial   = pattern(`failure message: ([\w-]{100,})(?:$|[\s,"])`)
)

// inspectTemplateReferences looks for what a launch template names and the account no longer has.
func inspectTemplateReferences(e *evidence.Evidence) []Finding {
	if e.Subject.Kind != resource.SubjectTemplate {
		return nil
	}
	instance := e.Instance.Value
	gone := func(what, name string, facts Facts) []Finding {
		return configured(fmt.Sprintf("The %s %s does not exist.", what, name), facts, cite(e.Instance.Origin, name))
	}
	_, whole := e.Subnets.Whole()
	if _, found := templateSubnet(e); whole && !found && instance.SubnetID != "" {
		return gone("subnet", instance.SubnetID, Facts{})
	}
	groups, whole := e.SecurityGroups.Whole()
	for _, used := range instance.SecurityGroups {
		if whole && used.GroupID != "" && !slices.ContainsFunc(groups, func(g resource.SecurityGroup) bool { return g.GroupID == used.GroupID }) {
			return gone("security group", used.GroupID, Facts{})
		}
	}
	if profile := roleName(instance.IAMInstanceProfile.Arn); profile != "" && e.InstanceProfile.Presence == resource.Absent {
		return gone("instance profile", profile, Facts{Resource: profile})
	}
	return nil
}

func describeNodegroup(f Facts, query string) string {
	return command("aws eks describe-nodegroup --cluster-name %s --nodegroup-name %s --query %s", cmp.Or(f.Cluster, "CLUSTER"), cmp.Or(f.Group, "NODEGROUP"), query)
}

var launchNotAuthorized = refusedLaunch(Rule{
	ID:    "launch-not-authorized",
	Title: "a policy forbids the launch",
	Explanation: "The identity that launches instances was refused: it lacks ec2:RunInstances or iam:PassRole, a service control policy " +
		"denies the request, or the account lacks a service-linked role, a subscription or verification. The node's own role is not at fault.",
	Link: "https://docs.aws.amazon.com/autoscaling/ec2/userguide/ts-as-launch-template.html",
	Signs: []Sign{
		{Any: []string{
			"ServiceLinkedRoleCreationNotPermitted", "SpotSLRCreationFailed", "permission to create the service-linked role for EC2 Spot",
			"not authorized to use launch template", "not authorized to launch instances with this launch template",
			"perform: ec2:RunInstances", "perform: ec2:CreateFleet", "perform: ec2:CreateLaunchTemplate",
			"RunInstancesAuthCheckFailed", "CreateFleetAuthCheckFailed", "CreateLaunchTemplateAuthCheckFailed", "AutoScalingGroupOptInRequired",
		}},
		{
			Any: []string{
				"UnauthorizedOperation", "not authorized to perform", "OptInRequired", "PendingVerification",
				"you need to accept terms and subscribe", "account is currently blocked",
			},
			Unless: []string{"for images", "perform: eks:", "ec2:Describe", "ssm:GetParameter", "DescribeLaunchTemplate"},
			Where:  aboutLaunch,
		},
		// Any service may be handed a role, so the words alone do not show a launch.
		{Any: []string{"perform: iam:PassRole"}, Unless: []string{"addon", "add-on", "CreateCluster", "EKS Cluster"}, Confidence: Possible},
	},
	Describe: func(_ *evidence.Evidence, f *Finding) { f.Facts.Resource = encodedDenial.find(f.Last.Text) },
	Fix: func(f Facts) Fix {
		return Fix{
			Summary: fmt.Sprintf("Allow %s for the identity that launches, or meet the condition (tags, IMDSv2, encryption) of the policy that denies it. "+
				"The first Spot launch of an account needs a service-linked role.", cmp.Or(f.Action, "the refused action")),
			Commands: []string{
				command("aws sts decode-authorization-message --encoded-message %s", cmp.Or(f.Resource, "MESSAGE")),
				"aws iam get-role --role-name AWSServiceRoleForEC2Spot",
			},
		}
	},
})

// otherLaunchFaults mark the rejected parameters that have a rule of their own.
var otherLaunchFaults = []string{"User data was not", "does not exist", "NotFound", "Invalid IAM Instance Profile", "iamInstanceProfile.", "not authorized"}

var launchTemplateInvalid = refusedLaunch(Rule{
	ID:    "launch-template-invalid",
	Title: "EC2 rejects the launch parameters",
	Explanation: "The launch asks for something that EC2 cannot give: a type that the zone does not offer, an AMI of another " +
		"architecture, a volume smaller than its snapshot, a group of another VPC, or user data that is too large.",
	Link: launchFailuresLink,
	Signs: []Sign{
		{Any: []string{
			"is not supported in your requested Availability Zone", "The requested configuration is currently not supported",
			"requested Availability Zone is no longer supported", "Ec2InstanceTypeDoesNotExist", "not eligible for Free Tier",
			"does not match the architecture", "is not a valid instance type for requested amiType", "InvalidBlockDeviceMapping", "is smaller than snapshot",
			"InvalidUserData.Malformed", "User data is limited to", "Invalid BASE64 encoding of user data", "UserDataSizeLimitExceeded",
			"SecurityGroupSubnetVPCMismatch", "should not specify an instance profile", "must be specified within the launch template",
			"cannot specify an AMI Type other than CUSTOM",
		}, Unless: []string{"CreateVolume", "provision volume"}},
		{
			Any: []string{
				"InvalidParameterValue", "InvalidParameterCombination", "InvalidFleetConfiguration", "Unsupported:", "Unsupported -", "UnsupportedOperation",
				"belong to different networks", "Invalid device name", "for parameter virtualName is invalid", "Placement groups may not be used",
				"valid fully-formed launch template", "Ec2LaunchTemplateInvalidConfiguration", "AutoScalingGroupInvalidConfiguration",
				"not supported for instance-store AMIs", "Enhanced networking with the Elastic Network Adapter (ENA) is required",
			},
			Unless: otherLaunchFaults,
			Where: func(r *evidence.Record) bool {
				return aboutLaunch(r) || r.Has("AutoScalingGroupInvalidConfiguration")
			},
		},
		// Auto Scaling often leaves the code out, and EC2 has hundreds of such sentences.
		{Any: []string{"Launching EC2 instance failed"}, Unless: otherLaunchFaults, Confidence: Likely, Where: func(r *evidence.Record) bool {
			return mentions(r, "parameter", "not supported", "does not support", "cannot be specified", "may not be specified", "is invalid", "not valid")
		}},
		{Any: []string{"instance-level security groups may not be specified", "instance-level subnet ID may not be specified"}},
	},
	Inspect: func(e *evidence.Evidence) []Finding {
		image, instanceType := e.Image.Value, e.InstanceType.Value
		supported := instanceType.ProcessorInfo.SupportedArchitectures
		if name := e.Instance.Value.InstanceType; e.Subject.Kind == resource.SubjectTemplate && name != "" && e.InstanceType.Presence == resource.Absent {
			return configured("The region has no instance type "+name+".", Facts{}, cite(e.Instance.Origin, name))
		}
		if e.Subject.Kind != resource.SubjectTemplate || image.Architecture == "" || len(supported) == 0 || slices.Contains(supported, image.Architecture) {
			return nil
		}
		return configured(fmt.Sprintf("%s is built for %s, which %s cannot run.", image.ImageID, image.Architecture, instanceType.InstanceType),
			Facts{InstanceType: instanceType.InstanceType}, cite(e.Image.Origin, "Architecture: "+image.Architecture))
	},
	Fix: func(f Facts) Fix {
		return Fix{
			Summary: "Correct the parameter that the message names, in a new version of the launch template. A dry run shows whether EC2 accepts it.",
			Commands: []string{
				command("aws ec2 run-instances --dry-run --launch-template LaunchTemplateId=TEMPLATE_ID --subnet-id %s", cmp.Or(f.Subnet, "SUBNET_ID")),
				listOfferings(f),
			},
		}
	},
})

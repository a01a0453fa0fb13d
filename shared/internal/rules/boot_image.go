package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/joinwatch/joinwatch/shared/internal/evidence"
	"github.com/joinwatch/joinwatch/shared/internal/fault"
	"github.com/joinwatch/joinwatch/shared/internal/resource"
)

// imageFamily says how an AMI expects to be told about its cluster.
type imageFamily int

const (
	unknownImage imageFamily = iota
	al2023Image
	bootstrapShImage // Amazon Linux 2 and Ubuntu
	bottlerocketImage
	windowsImage
	stockImage // a vendor's image with no Kubernetes in it
)

var (
	imageNames = []struct {
		matches func(string) bool
		family  imageFamily
	}{
		{pattern(`^amazon-eks-(?:arm64-)?node-al2023-`).matches, al2023Image},
		{pattern(`^amazon-eks-(?:arm64-|gpu-)?node-1\.|^ubuntu-eks(?:-pro)?/`).matches, bootstrapShImage},
		{pattern(`^bottlerocket-aws-k8s-`).matches, bottlerocketImage},
		{pattern(`^Windows_Server-.*-EKS_Optimized-`).matches, windowsImage},
		{pattern(`^(?:al2023-ami-|amzn2-ami-|ubuntu(?:-minimal|-pro-server)?/images|debian-\d|RHEL-\d|bottlerocket-aws-ecs-|Windows_Server-.*-(?:Base|ECS_Optimized)-)`).matches, stockImage},
	}
)

// familyOf goes by the names that the vendors give. An AMI that was renamed is unknown.
func familyOf(image resource.Image) imageFamily {
	for _, name := range imageNames {
		if name.matches(image.Name) {
			return name.family
		}
	}
	return unknownImage
}

// imageMinorVersion returns the minor version of the kubelet in an EKS AMI, or 0.
func imageMinorVersion(image resource.Image) int {
	minor, _ := minorVersion(kubernetesOfImage.find(image.Name))
	return minor
}

// vendorImage reports whether the AMI is as AWS or Canonical published it. A
// rebuilt one keeps the name, and may have a cluster's settings baked in.
func vendorImage(image resource.Image) bool {
	const eksAccount, canonicalAccount = "602401143452", "099720109477"
	return image.OwnerAlias == "amazon" || image.OwnerID == eksAccount || image.OwnerID == canonicalAccount
}

// bootInput returns the user data of a node that an EKS bootstrap must configure.
func bootInput(e *evidence.Evidence) (resource.UserData, bool) {
	if e.Subject.NotEKS || e.Instance.Value.AutoMode() {
		return resource.UserData{}, false
	}
	if e.UserData.Presence == resource.Absent {
		return resource.UserData{Format: resource.FormatEmpty}, true
	}
	return e.UserData.Get()
}

// wholeBootInput returns the user data when it is all that the node gets, so
// that what it lacks is truly missing.
func wholeBootInput(e *evidence.Evidence) (resource.UserData, bool) {
	data, ok := bootInput(e)
	_, whole := e.UserData.Whole()
	return data, ok && whole && !data.Indirect && len(data.Problems) == 0 && vendorImage(e.Image.Value) && !eksAddsUserData(e)
}

// eksAddsUserData reports whether EKS may have yet to merge its own bootstrap into this
// user data. It does so for a managed group unless the template names an AMI.
func eksAddsUserData(e *evidence.Evidence) bool {
	amiType := e.Nodegroup.Value.AMIType
	return e.Subject.Kind == resource.SubjectTemplate && (amiType != "" && amiType != "CUSTOM" || e.Nodegroup.Presence == resource.Unreadable)
}

func citeImage(e *evidence.Evidence) Quotation { return cite(e.Image.Origin, e.Image.Value.Name) }

// citeUserData states a fact about the user data, whose text is never kept.
func citeUserData(e *evidence.Evidence, fact string) Quotation {
	return Quotation{Source: cmp.Or(e.UserData.File, "user data"), Text: fact}
}

// userDataProblem reports a defect that the parser found, if it is of the given kind.
func userDataProblem(e *evidence.Evidence, kind resource.UserDataProblemKind) []Finding {
	data, _ := bootInput(e)
	problem, found := data.Problem(kind)
	// What people paste is often a template, or is cut short or masked, and the node never saw it so.
	pasted := e.UserData.Presence == resource.Partial
	if !found || pasted && data.Indirect {
		return nil
	}
	findings := preventsJoin(e, Boot, "In the user data, "+problem.Detail+".", Facts{}, citeUserData(e, problem.Detail))
	if pasted {
		findings[0].Confidence = Possible
	}
	return findings
}

func readUserData(f Facts) string {
	return command("aws ec2 describe-instance-attribute --attribute userData --instance-id %s --query UserData.Value --output text | base64 -d",
		cmp.Or(f.InstanceID, "INSTANCE_ID"))
}

func printClusterSettings(f Facts) string {
	return command("aws eks describe-cluster --name %s --output yaml --query %s", cmp.Or(f.Cluster, "CLUSTER"),
		"cluster.{name:name,apiServerEndpoint:endpoint,certificateAuthority:certificateAuthority.data,cidr:kubernetesNetworkConfig.serviceIpv4Cidr||kubernetesNetworkConfig.serviceIpv6Cidr}")
}

// bash, for a script that is not there.
var bootstrapShAbsent = Sign{Any: []string{
	"/etc/eks/bootstrap.sh: No such file or directory", "/etc/eks/bootstrap.sh: not found", "/etc/eks/bootstrap.sh: command not found",
}}

var amiNotForEKS = &Rule{
	ID:    "ami-not-for-eks",
	Stage: Boot,
	Title: "the AMI lacks the software of an EKS node",
	Explanation: "The AMI is a plain operating system image, or a custom build that lost a part: the bootstrap, the kubelet or " +
		"the credential provider. User data written for an EKS-optimized AMI has nothing to run.",
	Link: "https://docs.aws.amazon.com/eks/latest/userguide/eks-optimized-amis.html",
	Signs: []Sign{
		bootstrapShAbsent,
		{Any: []string{"nodeadm: command not found", "nodeadm: No such file or directory", "kubelet: command not found", "kubeadm: command not found"}, Unless: []string{"EXEC", "executable", "bash: kube", "bash: nodeadm"}},
		// Typed at a prompt, perhaps on another machine or with another PATH.
		{Any: []string{"bash: nodeadm: command not found", "bash: kubelet: command not found", "bash: kubeadm: command not found"}, Confidence: Possible},
		// nodeadm, internal/kubelet.
		{Any: []string{"image credential provider binary was not found on path", `exec: "kubelet": executable file not found`}},
		// systemctl.
		{Any: []string{"Unit kubelet.service could not be found", "Unit kubelet.service not found", "Unit file kubelet.service does not exist"}, Confidence: Possible},
	},
	Inspect: func(e *evidence.Evidence) []Finding {
		data, whole := wholeBootInput(e)
		if !whole || familyOf(e.Image.Value) != stockImage || data.Uses(resource.BootstrapKubeadm) {
			return nil
		}
		return preventsJoin(e, Boot, "The AMI has no kubelet, and the user data installs none.", Facts{}, citeImage(e))
	},
	Refines:  []ID{"user-script-failed", "bootstrap-cannot-execute"},
	Explains: []ID{"bootstrap-not-called"},
	Fix: func(Facts) Fix {
		return Fix{
			Summary:  "Launch an EKS-optimized AMI for the cluster's version, or build yours from one.",
			Commands: []string{findCurrentAMI},
		}
	},
}

const findCurrentAMI = "aws ssm get-parameter --name /aws/service/eks/optimized-ami/VERSION/amazon-linux-2023/x86_64/standard/recommended/image_id"

var amiOlderThanInstanceType = &Rule{
	ID:    "ami-older-than-instance-type",
	Stage: Boot,
	Title: "the AMI does not know the instance type",
	Explanation: "An AMI holds a table of how many pods each instance type can run. For a newer type the bootstrap has to ask EC2, " +
		"and when it cannot, it stops or sets a wrong limit.",
	Link: "https://docs.aws.amazon.com/eks/latest/userguide/choosing-instance-type.html",
	Signs: []Sign{
		// Bottlerocket, sources/api/pluto.
		{Any: []string{"Unable to find maximum number of pods supported for instance-type"}},
		// nodeadm, internal/util: it goes on with a default limit.
		{Any: []string{"error describing instance type"}, Confidence: Likely},
		// bootstrap.sh. Since 2022 it falls back on max-pods-calculator.sh, which may work.
		{Any: []string{"No entry for"}, Where: namesInstanceType, Unless: []string{"auto-discover"}, Confidence: Likely},
		{Any: []string{"+ 255: syntax error: operand expected"}, Confidence: Likely},
		{Any: []string{"MAX_PODS: unbound variable", "$1: unbound variable"}, Given: []string{"eni-max-pods", "MAX_PODS", "get_memory_mebibytes_to_reserve"}, Confidence: Likely},
		{Any: []string{"No entry for"}, Where: namesInstanceType, Given: []string{"DescribeInstanceTypes", "Exited with error on line"}, Confidence: Likely},
	},
	Refines: []ID{"user-script-failed", "bottlerocket-settings-failed"},
	Fix: func(f Facts) Fix {
		return Fix{
			Summary: fmt.Sprintf("Use an AMI that is newer than %s, or set the kubelet's maxPods yourself and allow the node role ec2:DescribeInstanceTypes.",
				cmp.Or(f.InstanceType, "the instance type")),
			Commands: []string{findCurrentAMI},
		}
	},
}

var maxPodsEntry = pattern(`noentryfor[a-z][\w-]*\.[\w-]+in/etc/eks/eni-max-pods`)

func namesInstanceType(r *evidence.Record) bool { return maxPodsEntry.matches(evidence.Fold(r.Text)) }

var bootstrapCannotExecute = &Rule{
	ID:    "bootstrap-cannot-execute",
	Stage: Boot,
	Title: "the system cannot run nodeadm, the bootstrap or the kubelet",
	Explanation: "The program never starts. On hardened images SELinux, fapolicyd or a noexec mount usually forbids it; " +
		"otherwise the file is missing, lost its execute bit, or was built for another architecture.",
	Link: "https://awslabs.github.io/amazon-eks-ami/usage/al2023/",
	Signs: []Sign{
		// systemd, src/core/exec-invoke.c and service.c.
		{
			Any: []string{"Failed at step EXEC spawning", "Failed to locate executable", "Failed to execute command", "Failed to execute /", "status=203/EXEC"},
			Where: func(r *evidence.Record) bool {
				return mentions(r, "nodeadm", "kubelet") && r.Program != evidence.Kubelet
			},
		},
		// bash, Go's os/exec, and Python in cloud-init.
		{Any: []string{
			"/etc/eks/bootstrap.sh: Permission denied", "bin/nodeadm: Permission denied", "bin/kubelet: Permission denied",
			"nodeadm: cannot execute", "kubelet: cannot execute", "nodeadm: Exec format error", "kubelet: Exec format error",
			"Permission denied: b'/var/lib/cloud/instance/scripts", "Permission denied: '/var/lib/cloud/instance/scripts",
		}},
	},
	Describe: func(_ *evidence.Evidence, f *Finding) {
		for _, proof := range f.Proof {
			f.Facts.Resource = cmp.Or(f.Facts.Resource, programPath.find(proof.Text))
		}
	},
	Refines: []ID{"user-script-failed"},
	Fix: func(f Facts) Fix {
		program := cmp.Or(f.Resource, "/usr/bin/nodeadm")
		return Fix{
			Summary: "On the node, find what blocks the file, and correct its label, its mount or the policy in the AMI.",
			Commands: []string{
				command("ls -lZ %s", program), command("findmnt --target %s", program), "sudo ausearch -m avc,fanotify -ts boot",
			},
		}
	},
}

var programPath = pattern(`/[\w/.-]*/(?:nodeadm|kubelet|bootstrap\.sh|part-\d+)\b`)

var imdsUnavailable = &Rule{
	ID:    "imds-unavailable",
	Stage: Boot,
	Title: "the node cannot read the instance metadata",
	Explanation: "The user data, the instance's identity and its credentials all come from the instance metadata service. It is turned off, " +
		"a proxy or firewall is in its way, or it requires IMDSv2 tokens that old software does not send.",
	Link: "https://docs.aws.amazon.com/AWSEC2/latest/UserGuide/configuring-instance-metadata-options.html",
	Signs: []Sign{
		// cloud-init, sources/DataSourceEc2.py. Single failed calls are normal while the network comes up.
		{Any: []string{"IMDS's HTTP endpoint is probably disabled", "Giving up on md from"}},
		// Bottlerocket, sources/imdsclient.
		{Any: []string{
			"IMDS request failed", "IMDS session failed", "IMDS fetch failed after", "Failed to fetch IMDSv2 session token",
			"Timed out fetching IMDSv2 session token", "Timed out fetching data from IMDS",
		}, Unless: []string{"404 Not Found", "failed: No"}},
		// nodeadm, internal/aws/imds. A 404 is an answer: there is no such property.
		{Any: []string{"metadata property path", "failed to get MAC from IMDS"}, Unless: []string{"StatusCode: 404"}},
		{Any: []string{"operation error ec2imds"}, Unless: []string{"StatusCode: 404", "no EC2 IMDS role found"}, Where: fromNodeadm},
		// The kubelet's in-tree cloud provider, legacy-cloud-providers/aws/aws.go.
		{Any: []string{"could not init cloud provider"}, Targets: []fault.Target{fault.IMDS}, Unless: []string{"NoCredentialProviders", "EC2RoleRequestError"}},
		// ipamd, pkg/awsutils, which is on the host's network.
		{
			Any:    []string{"instance metadata: failed to retrieve", "Failed to retrieve region data from instance metadata"},
			Faults: []fault.Kind{fault.TimedOut, fault.Refused, fault.NoRoute, fault.Unauthenticated, fault.Denied, fault.ProxyFailed},
		},
		// The error page of IMDS, which bootstrap.sh took for a value before it checked curl's status.
		{Any: []string{"<title>401 - Unauthorized</title>"}, Given: []string{"169.254.169.254", "eni-max-pods.txt", "/etc/eks/"}},
		// curl. From a pod the same words mean a hop limit, so the caller must be known.
		{Any: []string{"connect to 169.254.169.254"}, Where: from(evidence.CloudInit, evidence.BootstrapSh), Confidence: Likely},
		{Any: []string{"connect to 169.254.169.254"}, Given: []string{"[eks-bootstrap]", "bootstrap.sh", "Exited with error on line"}, Confidence: Likely},
		// Any boot script or joining program whose call to the metadata address fails.
		{Any: []string{"169.254.169.254"}, Unless: []string{"NoCredentialProviders", "EC2RoleRequestError", "no EC2 IMDS role found", "fd00:ec2::254", "url_helper"}, Where: metadataCallFailed, Confidence: Possible},
	},
	Inspect: func(e *evidence.Evidence) []Finding {
		if !strings.EqualFold(e.Instance.Value.MetadataOptions.HTTPEndpoint, "disabled") {
			return nil
		}
		return preventsJoin(e, Boot, "The instance's metadata endpoint is disabled.", Facts{}, cite(e.Instance.Origin, "HttpEndpoint: disabled"))
	},
	Refines: []ID{"user-script-failed", "bottlerocket-settings-failed"},
	Explains: []ID{
		"bottlerocket-user-data-invalid", "nodeconfig-missing", "bootstrap-arguments-invalid", "ami-older-than-instance-type",
		"bootstrap-cannot-describe-cluster",
	},
	Fix: func(f Facts) Fix {
		return Fix{
			Summary: "Set HttpEndpoint to enabled in the launch template, keep 169.254.169.254 out of any proxy, and use an AMI and scripts that send IMDSv2 tokens.",
			Commands: []string{command("aws ec2 describe-instances --instance-ids %s --query 'Reservations[].Instances[].MetadataOptions'",
				cmp.Or(f.InstanceID, "INSTANCE_ID"))},
		}
	},
}

func metadataCallFailed(r *evidence.Record) bool {
	failure := r.Fault()
	return slices.Contains(joiningPrograms, r.Program) && failure.At(fault.IMDS) &&
		(failure.Unreachable() || failure.Is(fault.Denied, fault.Unauthenticated))
}

package rules

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/joinwatch/joinwatch/shared/internal/evidence"
	"github.com/joinwatch/joinwatch/shared/internal/fault"
	"github.com/joinwatch/joinwatch/shared/internal/resource"
)

// The messages of bootstrap.sh are in awslabs/amazon-eks-ami, under templates/al2/runtime
// until March 2026. Ubuntu's EKS images carry a copy.
const bootstrapShLink = "https://docs.aws.amazon.com/eks/latest/userguide/launch-templates.html#launch-template-custom-ami"

// bootstrapRan lists signs that the output at hand is that of a node's bootstrap.
var bootstrapRan = []string{"[eks-bootstrap]", "bootstrap.sh", "Exited with error on line", "cloud-init", "/var/lib/cloud/", "Attempt 1 of", "Start-EKSBootstrap"}

var bootstrapNotCalled = &Rule{
	ID:    "bootstrap-not-called",
	Stage: Boot,
	Title: "the user data never calls bootstrap.sh",
	Explanation: "On Amazon Linux 2 and Ubuntu only /etc/eks/bootstrap.sh tells the kubelet about its cluster. " +
		"EKS adds the call for a managed node group only while the launch template names no AMI.",
	Link: bootstrapShLink,
	Signs: []Sign{
		// The kubelet, started with the placeholder that the AMI's kubeconfig ships with.
		{Any: []string{"//MASTER_ENDPOINT", "lookup MASTER_ENDPOINT", "server: MASTER_ENDPOINT"}, Unless: []string{"sed -i"}, Confidence: Likely},
		// The bootstrap writes this file. So does kubeadm, whose failure has a cause of its own.
		{Any: []string{"unable to load client CA file", "unable to read certificate-authority /etc/kubernetes/pki"}, All: []string{"no such file or directory"}, Confidence: Possible},
	},
	Inspect: func(e *evidence.Evidence) []Finding {
		data, whole := wholeBootInput(e)
		if !whole || familyOf(e.Image.Value) != bootstrapShImage || data.Uses(resource.BootstrapScript) || data.Uses(resource.BootstrapKubeadm) {
			return nil
		}
		detail := "The AMI needs bootstrap.sh, and nothing in the user data runs it."
		if data.Uses(resource.BootstrapNodeConfig) {
			detail = "The user data has a NodeConfig, which this AMI does not read."
		}
		return preventsJoin(e, Boot, detail, Facts{}, citeImage(e), citeUserData(e, "format: "+string(data.Format)))
	},
	Fix: func(f Facts) Fix {
		return Fix{
			Summary:  "End the user data with this call; in the Terraform EKS module, set enable_bootstrap_user_data.",
			Commands: []string{callBootstrap(f)},
		}
	},
}

func callBootstrap(f Facts) string {
	return command("/etc/eks/bootstrap.sh %s --apiserver-endpoint ENDPOINT --b64-cluster-ca CERTIFICATE --dns-cluster-ip DNS_ADDRESS", cmp.Or(f.Cluster, "CLUSTER"))
}

var bootstrapArgumentsInvalid = &Rule{
	ID:    "bootstrap-arguments-invalid",
	Stage: Boot,
	Title: "bootstrap.sh rejects its arguments",
	Explanation: "bootstrap.sh stopped before it configured the kubelet. It takes the first word that is not one of its options as the " +
		"cluster's name, so an empty variable, a misspelt option or missing quotes shift every argument.",
	Link: bootstrapShLink,
	Signs: []Sign{
		{Any: []string{
			"ERROR: cluster name is not defined", "CLUSTER_NAME is not defined", "Invalid --ip-family", "Invalid IpFamily",
			"containerd is the only supported container runtime", "ERROR: unsupported container runtime", "--ip-family should be ipv6 when",
			"One of --service-ipv6-cidr or --dns-cluster-ip must be provided", "Cluster ID is required when local outpost",
			"usage: /etc/eks/bootstrap.sh",
		}},
		// bash, for an option that is given no value.
		{Any: []string{"$2: unbound variable", "POSITIONAL[@]: unbound variable"}, All: []string{"bootstrap.sh"}},
		// The AWS CLI, given an option or an empty word as the cluster's name.
		{Any: []string{"argument --name: expected one argument", "Invalid length for parameter name"}, Given: bootstrapRan},
	},
	Inspect: func(e *evidence.Evidence) []Finding {
		data, ok := bootInput(e)
		if !ok || !data.Uses(resource.BootstrapScript) || familyOf(e.Image.Value) != bootstrapShImage || !vendorImage(e.Image.Value) {
			return nil
		}
		minor := imageMinorVersion(e.Image.Value)
		var defect string
		switch {
		case data.ClusterName.Missing():
			defect = "no cluster name"
		case data.ClusterName.Invalid:
			defect = "an unknown option or a malformed word in place of the cluster name"
		case data.IPFamily.Invalid:
			defect = "an --ip-family other than ipv4 and ipv6"
		case data.ContainerRuntime.Invalid, data.ContainerRuntime.Value == "dockerd" && minor >= 24:
			defect = "a --container-runtime other than containerd"
		case data.IPFamily.Value == "ipv6" && passesCluster(data) && data.ServiceCIDR.Missing() && data.ClusterDNS.Missing() && !data.Indirect:
			defect = "--ip-family ipv6 without --service-ipv6-cidr"
		default:
			return nil
		}
		return preventsJoin(e, Boot, "bootstrap.sh is given "+defect+".", Facts{}, citeUserData(e, "calls bootstrap.sh with "+defect))
	},
	Refines:  []ID{"user-script-failed"},
	Explains: []ID{"bootstrap-cannot-describe-cluster"},
	Fix: func(f Facts) Fix {
		return Fix{
			Summary:  "Correct the call in the user data. Quote the value of --kubelet-extra-args, and check that no variable is empty.",
			Commands: []string{callBootstrap(f)},
		}
	},
}

// passesCluster reports whether bootstrap.sh can do without DescribeCluster.
func passesCluster(data resource.UserData) bool {
	return !data.APIServerEndpoint.Missing() && !data.CertificateAuthority.Missing()
}

// describesCluster lists the AWS CLI's ways of naming the call, in an error.
var describesCluster = []string{"when calling the DescribeCluster operation", "Waiter ClusterActive failed", `endpoint URL: "https://eks.`, "validation failed for https://eks."}

var bootstrapCannotDescribeCluster = &Rule{
	ID:    "bootstrap-cannot-describe-cluster",
	Stage: Boot,
	Title: "the bootstrap cannot ask EKS about the cluster",
	Explanation: "Without both the endpoint and the CA, the bootstrap calls eks:DescribeCluster. That fails when the node role may not call it, " +
		"the cluster's name is wrong, or the subnet has no path to the EKS API, which is not the cluster's own endpoint.",
	Link: "https://docs.aws.amazon.com/eks/latest/userguide/private-clusters.html",
	Signs: []Sign{
		{Any: describesCluster, Given: bootstrapRan},
		{Any: describesCluster, Where: func(r *evidence.Record) bool { return instanceSession.matches(evidence.Fold(r.Text)) }},
		// With nothing around it, this may be the AWS CLI on someone's laptop.
		{Any: describesCluster[1:], Confidence: Possible},
		{Any: describesCluster, All: []string{"No cluster found for name"}, Confidence: Possible},
		// The SDK for Go, in nodeadm for hybrid nodes and in bootstraps that others have written.
		{Any: []string{"operation error EKS: DescribeCluster"}, Where: func(r *evidence.Record) bool { return fromNodeadm(r) || instanceSession.matches(evidence.Fold(r.Text)) }},
		{Any: []string{"Exhausted retries while describing cluster"}},
	},
	Describe: func(_ *evidence.Evidence, f *Finding) {
		for _, proof := range f.Proof {
			switch failure := fault.Parse(proof.Text); {
			case failure.Is(fault.Denied):
				f.Detail = "The node role may not call eks:DescribeCluster."
			case failure.Network():
				f.Detail = "The node has no path to the EKS API."
			case noSuchCluster.matches(proof.Text):
				f.Detail = "The region has no cluster of the name that the bootstrap was given."
			}
		}
	},
	Inspect: func(e *evidence.Evidence) []Finding {
		data, ok := bootInput(e)
		calls := data.Uses(resource.BootstrapScript) && familyOf(e.Image.Value) == bootstrapShImage || data.Uses(resource.BootstrapWindows)
		if !ok || !calls || data.Indirect || passesCluster(data) {
			return nil
		}
		if denied, proof := deniedActions(e.NodePermissions, "eks:DescribeCluster"); len(denied) > 0 {
			return preventsJoin(e, Boot, "The user data leaves out the endpoint or the CA, and the node role may not call eks:DescribeCluster.", Facts{}, proof...)
		}
		return nil
	},
	Refines: []ID{"user-script-failed", "windows-bootstrap-failed"},
	Fix: func(f Facts) Fix {
		return Fix{
			Summary:  "Pass the endpoint and the CA, so that the call is not needed. Otherwise check the cluster's name, allow eks:DescribeCluster, and add a route or an eks VPC endpoint.",
			Commands: []string{printClusterSettings(f), callBootstrap(f)},
		}
	},
}

var (
	instanceSession = pattern(`assumed-role/[^/\s]+/i-`)
	noSuchCluster   = pattern(`No cluster found|ResourceNotFoundException`)
)

var bootstrapThrottled = &Rule{
	ID:    "bootstrap-throttled",
	Stage: Boot,
	Title: "EKS throttles the bootstrap's DescribeCluster calls",
	Explanation: "Each node that is not given the endpoint and the CA asks EKS for them. When many launch together " +
		"the API throttles them, and some run out of retries.",
	Link:    "https://docs.aws.amazon.com/eks/latest/userguide/troubleshooting.html#too-many-requests",
	Signs:   []Sign{{Any: describesCluster, Where: func(r *evidence.Record) bool { return mentions(r, "Too Many Requests", "Throttling", "Rate exceeded") }}},
	Refines: []ID{"bootstrap-cannot-describe-cluster", "user-script-failed"},
	Fix: func(f Facts) Fix {
		return Fix{
			Summary:  "Pass the endpoint, the CA and the DNS address, so that no node has to ask.",
			Commands: []string{printClusterSettings(f), callBootstrap(f)},
		}
	},
	Transient: true,
}

var ec2CallFailed = Sign{
	Any: []string{"DescribeInstances", "https://ec2."},
	Where: func(r *evidence.Record) bool {
		return r.Has("retrying request") || r.Fault().Kind != fault.NoFault
	},
	Unless: []string{"InstanceCondition waiter"},
}

var privateDNSNameMissing = &Rule{
	ID:    "private-dns-name-missing",
	Stage: Boot,
	Title: "EC2 gives no private DNS name for the instance",
	Explanation: "A node is named after its private DNS name, which the bootstrap reads from EC2. The name stayed empty for as long as " +
		"it waited: the VPC has DNS hostnames off, its DHCP options name no domain, or EC2 was slow to publish it.",
	Link: "https://docs.aws.amazon.com/vpc/latest/userguide/vpc-dns-updating.html",
	Signs: []Sign{
		// bin/private-dns-name of Amazon Linux 2, and Bottlerocket's sources/api/pluto/src/ec2.rs.
		{Any: []string{"failed to retrieve PrivateDnsName after", "PrivateDNSName' in EC2 response"}},
		{Any: []string{"PrivateDnsName is not available, waiting"}, AtLeast: 5, Confidence: Likely},
		// nodeadm, aws/ec2/instance_waiter.go, which also retries a denial without printing it.
		{Any: []string{"exceeded max wait time for InstanceCondition waiter"}, Confidence: Possible},
	},
	Reads: []Sign{ec2CallFailed},
	Describe: func(e *evidence.Evidence, f *Finding) {
		if ec2CallFailed.first(e) != nil {
			f.Confidence, f.Detail = Possible, "The call to EC2 itself failed, so the name may well exist."
		}
	},
	Refines: []ID{"user-script-failed", "bottlerocket-settings-failed"},
	Fix: func(f Facts) Fix {
		return Fix{
			Summary: "Turn on the VPC's DNS hostnames, and check that the node role may call ec2:DescribeInstances. Naming nodes by instance ID avoids the look-up.",
			Commands: []string{
				command("aws ec2 describe-instances --instance-ids %s --query 'Reservations[].Instances[].PrivateDnsName'", cmp.Or(f.InstanceID, "INSTANCE_ID")),
				command("aws ec2 describe-vpc-attribute --vpc-id %s --attribute enableDnsHostnames", cmp.Or(f.VPC, "VPC_ID")),
			},
		}
	},
}

// scriptFailed lists how cloud-init reports a script's exit status (config/cc_scripts_user.py, subp.py).
var scriptFailed = []string{
	"Failed to run module scripts-user", "Failed to run module scripts_user", "Failed running /var/lib/cloud/instance/scripts",
	"Running module scripts-user (<module", "Running module scripts_user (<module", "RuntimeError('Runparts:", "RuntimeError: Runparts:",
	"Boothooks script /var/lib/cloud",
}

var (
	scriptLine = pattern(`/var/lib/cloud/instances?/[\w/.-]+:(?:line)?(\d+):`)
)

var bootstrapSpoke = Sign{Any: []string{"[eks-bootstrap]", "Exited with error on line", "[preflight]"}}

var userScriptFailed = &Rule{
	ID:    "user-script-failed",
	Stage: Boot,
	Title: "a script in the user data failed",
	Explanation: "A script in the user data exited with an error, so whatever follows in it, the bootstrap included, did not run. " +
		"On AL2023 the kubelet starts only when every script has ended, so one that hangs holds the node back too.",
	Link: "https://docs.aws.amazon.com/AWSEC2/latest/UserGuide/user-data.html",
	Signs: []Sign{
		// bash and dash name the script and the line.
		{Any: []string{"/var/lib/cloud/instance"}, Where: fromUserScript, Given: scriptFailed},
		{Any: []string{"/var/lib/cloud/instance"}, Where: fromUserScript, Confidence: Possible},
		{Any: []string{"bad interpreter"}, All: []string{"/var/lib/cloud/"}},
		{Any: []string{"^M: bad interpreter"}, Confidence: Possible},
		// A bootstrap that fails for any other cause ends in these words too.
		{Any: scriptFailed, Unless: []string{"with frequency"}, Confidence: Possible},
	},
	Reads:   []Sign{bootstrapSpoke, scriptsStarted, scriptsEnded},
	Inspect: inspectHungScript,
	Describe: func(e *evidence.Evidence, f *Finding) {
		// Without set -e a script outlives its errors, and the exit status is then the bootstrap's.
		if bootstrapSpoke.follows(e, f.Last) {
			f.Confidence = Possible
		}
		if i := slices.IndexFunc(f.Proof, func(q Quotation) bool { return scriptLine.matches(evidence.Fold(q.Text)) }); i >= 0 {
			f.Detail = fmt.Sprintf("Line %s of the script failed.", scriptLine.find(evidence.Fold(f.Proof[i].Text)))
		}
	},
	Fix: func(f Facts) Fix {
		return Fix{
			Summary:  "Find the command that failed, just above cloud-init's warning, and correct it. Give downloads and package installs a time limit.",
			Commands: []string{"sudo tail -n 100 /var/log/cloud-init-output.log", readUserData(f)},
		}
	},
}

// cloud-init, cmd/main.py and config/cc_final_message.py.
var (
	scriptsStarted = Sign{Any: []string{"running 'modules:final'"}}
	scriptsEnded   = Sign{Any: []string{"Datasource DataSource", "Finished cloud-final", "Failed to start cloud-final", "Running daemons", "Started kubelet"}}
)

// inspectHungScript looks for an AL2023 boot whose scripts began and never ended.
// A log that was read in part looks the same, so it is no more than possible.
func inspectHungScript(e *evidence.Evidence) []Finding {
	started := scriptsStarted.last(e)
	if started == nil || e.Node.Presence != resource.Absent || familyOf(e.Image.Value) != al2023Image || scriptsEnded.first(e) != nil {
		return nil
	}
	finding := seen(Possible, started)
	finding.Detail = "cloud-init began to run the scripts, and has not finished."
	return []Finding{finding}
}

func fromUserScript(r *evidence.Record) bool {
	return scriptLine.matches(evidence.Fold(r.Text)) && !r.Has("warning:")
}

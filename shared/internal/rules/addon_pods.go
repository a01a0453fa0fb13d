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

var addonFailingOnNodes = addonFault(Rule{
	ID:    "addon-failing-on-nodes",
	Title: "the add-on's pods fail on some nodes",
	Explanation: "EKS marks a DaemonSet's add-on as degraded when one pod is not ready. " +
		"The same pod works on other nodes, so the fault is in those where it does not.",
	Link:      addonIssuesLink,
	Transient: true,
	Inspect: func(e *evidence.Evidence) []Finding {
		if e.Subject.Kind != resource.SubjectAddon {
			return nil
		}
		for _, first := range e.Pods.Value {
			daemonSet := first.DaemonSet()
			if daemonSet == "" || !failing(first) || !worksSomewhere(e, daemonSet) {
				continue
			}
			var nodes []string
			for _, pod := range e.Pods.Value {
				if pod.OfDaemonSet(daemonSet) && failing(pod) && pod.Spec.NodeName != "" {
					nodes = append(nodes, pod.Spec.NodeName)
				}
			}
			if slices.Sort(nodes); len(nodes) > 0 {
				return observed(fmt.Sprintf("%s is not ready on %s.", daemonSet, firstFew(nodes)), Facts{Node: nodes[0]}, cite(e.Pods.Origin, first.Metadata.Name))
			}
		}
		return nil
	},
	Explains: []ID{"addon-crash-loop"},
	Fix: func(f Facts) Fix {
		return Fix{
			Summary:  "Diagnose those nodes, and look for what they share: a zone, an AMI, a node group.",
			Commands: []string{command("kubectl describe node %s", cmp.Or(f.Node, "NODE")), command("joinwatch check --cluster %s", cmp.Or(f.Cluster, "CLUSTER"))},
		}
	},
})

// failing leaves out pods that are on their way out.
func failing(p resource.Pod) bool { return !p.Ready() && p.Metadata.DeletionTimestamp.IsZero() }

func worksSomewhere(e *evidence.Evidence, name string) bool {
	daemonSet, _ := findDaemonSet(e, name)
	return daemonSet.Status.NumberReady > 0 || slices.ContainsFunc(e.Pods.Value, func(p resource.Pod) bool { return p.OfDaemonSet(name) && p.Ready() })
}

func firstFew(names []string) string {
	const shown = 3
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}

var addonCrashLoop = addonFault(Rule{
	ID:          "addon-crash-loop",
	Title:       "the add-on's pods keep crashing",
	Explanation: "The pods start and exit. The reason is in the log of the container's previous run, or in its last state if it was killed.",
	Link:        "https://kubernetes.io/docs/tasks/debug/debug-application/debug-running-pod/",
	Transient:   true,
	// A crashing pod in a pasted listing is a symptom; here EKS itself gives it as the reason.
	Signs: []Sign{{Any: []string{"CrashLoopBackOff"}, Where: func(r *evidence.Record) bool {
		return mentions(r, "have waiting containers", "The add-on is unhealthy")
	}, Confidence: Likely}},
	Inspect: func(e *evidence.Evidence) []Finding {
		if e.Subject.Kind != resource.SubjectAddon {
			return nil
		}
		for _, pod := range e.Pods.Value {
			for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
				if waiting := container.State.Waiting; waiting == nil || waiting.Reason != "CrashLoopBackOff" {
					continue
				}
				detail := fmt.Sprintf("%s in %s has restarted %d times.", container.Name, pod.Metadata.Name, container.RestartCount)
				if last := container.LastState.Terminated; last != nil {
					detail += fmt.Sprintf(" Its last run ended with %s, exit code %d.", cmp.Or(last.Reason, "Error"), last.ExitCode)
				}
				return observed(detail, Facts{Resource: pod.Metadata.Name, Actual: pod.Metadata.Namespace}, cite(e.Pods.Origin, pod.Metadata.Name+": CrashLoopBackOff"))
			}
		}
		return nil
	},
	Fix: func(f Facts) Fix {
		return Fix{
			Summary:  "Read the previous log. If the container was OOMKilled, raise its memory limit in the add-on's configuration values.",
			Commands: []string{command("kubectl logs -n %s %s --all-containers --previous", cmp.Or(f.Actual, "kube-system"), cmp.Or(f.Resource, "POD"))},
		}
	},
})

// storageCall lists how the EBS and EFS CSI drivers introduce a failed AWS call
// (pkg/driver/identity.go and controller.go, pkg/cloud), and how the provisioner relays it.
var storageCall = []string{
	"Failed health check (verify network connection and IAM credentials)", "dry-run EC2 API call failed",
	"could not create volume in EC2", "failed to provision volume with StorageClass", "Could not attach volume", "Could not create volume",
	"Failed to fetch File System info", "Failed to create Access point", "Please ensure you have the right AWS permissions", "Could not detach volume",
	"Could not get volume with ID", "AttachVolume.Attach failed",
}

// lacksRole leaves out a broken IRSA or Pod Identity set-up, and a blocked path, which have their own rules.
func lacksRole(r *evidence.Record) bool {
	failure := r.Fault()
	if mentions(r, "WebIdentity", "InvalidIdentityToken", "AssumeRoleForPodIdentity") {
		return false
	}
	return failure.Is(fault.Denied, fault.NoCredentials) || failure.At(fault.IMDS) || mentions(r, "Access Denied", "no EC2 IMDS role found")
}

var addonIAMPermissionMissing = addonFault(Rule{
	ID:    "addon-iam-permission-missing",
	Title: "the add-on has no IAM role that allows its calls",
	Explanation: "The add-on calls AWS and has no role of its own, or one that lacks the action. With none it falls back on the node's role, " +
		"which lacks the permission, or which pods cannot reach where the metadata hop limit is 1.",
	Link: "https://docs.aws.amazon.com/eks/latest/userguide/add-ons-iam.html",
	Signs: []Sign{
		{Any: []string{"AddonPermissionFailure"}},
		{Any: storageCall, Where: lacksRole},
		{Any: []string{"perform: ec2:CreateVolume", "perform: ec2:AttachVolume", "perform: ec2:DescribeAvailabilityZones", "perform: elasticfilesystem:"}, Where: func(r *evidence.Record) bool {
			return r.Program != evidence.Provisioner && !r.Has(":user/")
		}},
		{Any: []string{"no EC2 IMDS role found", "NoCredentialProviders"}, Where: func(r *evidence.Record) bool { return r.Program == evidence.CSIDriver }},
		// The same errors, on a line of their own.
		{Any: []string{"no EC2 IMDS role found", "NoCredentialProviders", "UnauthorizedOperation"}, Given: storageCall, Where: func(r *evidence.Record) bool {
			return r.Program == evidence.UnknownProgram || r.Program == evidence.CSIDriver
		}, Confidence: Likely},
	},
	Describe: func(_ *evidence.Evidence, f *Finding) {
		switch {
		case mentions(f.Last, "elasticfilesystem", "efs.csi"):
			f.Facts.Addon = cmp.Or(f.Facts.Addon, "aws-efs-csi-driver")
		case mentions(f.Last, "ebs.csi", "in EC2", "dry-run EC2", "ec2:"):
			f.Facts.Addon = cmp.Or(f.Facts.Addon, "aws-ebs-csi-driver")
		}
	},
	Refines:  []ID{"addon-crash-loop"},
	Explains: []ID{"addon-failing-on-nodes"},
	Fix:      giveAddonRole,
})

func giveAddonRole(f Facts) Fix {
	account, policy := "SERVICE_ACCOUNT", "the policy that it needs"
	switch f.Addon {
	case "aws-ebs-csi-driver":
		account, policy = "ebs-csi-controller-sa", "AmazonEBSCSIDriverPolicy"
	case "aws-efs-csi-driver":
		account, policy = "efs-csi-controller-sa", "AmazonEFSCSIDriverPolicy"
	}
	return Fix{
		Summary:  fmt.Sprintf("Give the add-on a role with %s, through Pod Identity or IRSA.", policy),
		Commands: []string{updateAddon(f, "--pod-identity-associations serviceAccount="+account+",roleArn=ROLE_ARN")},
	}
}

var addonIMDSHopLimit = addonFault(Rule{
	ID:    "addon-imds-hop-limit",
	Title: "the add-on's pods cannot reach the instance metadata",
	Explanation: "A pod that is not on the host's network is one hop further from the metadata service than the node. With a hop limit of 1, " +
		"which AL2023 node groups and Karpenter default to, it gets no region, VPC or credentials from there.",
	Link: "https://docs.aws.amazon.com/eks/latest/userguide/al2023.html",
	Signs: []Sign{
		// The EBS and EFS CSI drivers, pkg/cloud/metadata. A failure of IMDS alone is not fatal: they ask Kubernetes next.
		{Any: []string{"all specified --metadata-sources", "IMDS metadata and Kubernetes metadata are both unavailable", "error getting instance data from ec2 metadata or kubernetes api"}, Confidence: Likely},
		{Any: []string{"could not get EC2 instance identity metadata", "EC2 instance metadata is not available"}, Unless: []string{"Retrieving IMDS metadata failed", "falling back"}, Confidence: Likely},
		{Any: []string{"Retrieving IMDS metadata failed"}, Confidence: Possible},
		// Karpenter, and any other controller on the SDK for Go v2 that is given no region.
		{Any: []string{"operation error ec2imds: GetRegion"}, Faults: []fault.Kind{fault.TimedOut}, Confidence: Likely},
		// The AWS Load Balancer Controller, pkg/aws/cloud.go.
		{Any: []string{"failed to introspect vpcID from EC2Metadata", "failed to introspect region from EC2Metadata", "failed to fetch VPC ID from instance metadata"}, Confidence: Likely},
	},
	ClearedBy: []string{"Retrieved metadata from Kubernetes", "kubernetes api is available"},
	Refines:   []ID{"addon-crash-loop"},
	Explains:  []ID{"addon-failing-on-nodes"},
	Fix: func(f Facts) Fix {
		return Fix{
			Summary: "Give the add-on a role of its own, and its region and VPC as settings. Or set HttpPutResponseHopLimit to 2 in the launch template, " +
				"which lets every pod use the node's role.",
			Commands: []string{command("aws ec2 modify-instance-metadata-options --instance-id %s --http-put-response-hop-limit 2", cmp.Or(f.InstanceID, "INSTANCE_ID"))},
		}
	},
})

const coreDNSLink = "https://kubernetes.io/docs/tasks/administer-cluster/dns-debugging-resolution/"

var coreDNSAPIUnreachable = addonFault(Rule{
	ID:    "coredns-api-unreachable",
	Title: "CoreDNS cannot reach the API server",
	Explanation: "CoreDNS reads Services through the address of the kubernetes Service, and is not ready until it has. " +
		"The fault is on its node: kube-proxy, or a security group between the pod and the control plane.",
	Link:      coreDNSLink,
	Transient: true,
	Signs: []Sign{
		// client-go's reflector, through plugin/kubernetes.
		{Any: []string{"plugin/kubernetes"}, Where: func(r *evidence.Record) bool { return r.Fault().Network() }},
		{Any: []string{"Failed to list", "Failed to watch"}, Where: func(r *evidence.Record) bool {
			return r.Program == evidence.CoreDNS && r.Fault().Network()
		}},
		// plugin/kubernetes/kubernetes.go after five seconds, and plugin/ready. A healthy start says the latter once.
		{Any: []string{"starting server with unsynced Kubernetes API"}, Confidence: Likely},
		{Any: []string{`Still waiting on: "kubernetes"`, `Plugins not ready: "kubernetes"`}, AtLeast: 3, Confidence: Likely},
		{Any: []string{`Still waiting on: "kubernetes"`, `Plugins not ready: "kubernetes"`}, AtLeast: 2, Confidence: Possible},
	},
	Refines: []ID{"addon-crash-loop"},
	Fix: func(Facts) Fix {
		return Fix{
			Summary:  "Check that kube-proxy runs on CoreDNS's nodes, and that the cluster's security group admits port 443 from the pods.",
			Commands: []string{"kubectl get pods -n kube-system -o wide -l 'k8s-app in (kube-dns,kube-proxy)'"},
		}
	},
})

var coreDNSRBACDenied = addonFault(Rule{
	ID:    "coredns-rbac-denied",
	Title: "CoreDNS may not read what it serves",
	Explanation: "The API server refuses CoreDNS's service account. This follows an update of the image alone: " +
		"from version 1.8.1 CoreDNS reads EndpointSlices, which older ClusterRoles do not allow.",
	Link: "https://docs.aws.amazon.com/eks/latest/userguide/coredns-add-on-self-managed-update.html",
	// The API server's authorizer, through client-go's reflector.
	Signs:   []Sign{{Any: []string{`User "system:serviceaccount:kube-system:coredns" cannot`}}},
	Refines: []ID{"coredns-api-unreachable"},
	Fix: func(Facts) Fix {
		return Fix{
			Summary:  "Let the ClusterRole system:coredns list and watch the resource that the message names.",
			Commands: []string{"kubectl edit clusterrole system:coredns"},
		}
	},
})

var coreDNSCorefileInvalid = addonFault(Rule{
	ID:    "coredns-corefile-invalid",
	Title: "CoreDNS cannot work with its Corefile",
	Explanation: "The Corefile does not parse, uses an option that this version has removed, or forwards queries back to CoreDNS itself, " +
		"as when the node's resolv.conf names a loopback address.",
	Link: "https://coredns.io/plugins/loop/#troubleshooting",
	Signs: []Sign{
		// plugin/loop, old and new; plugin/forward; the Caddyfile parser.
		{Any: []string{"plugin/loop: Loop", "plugin/loop: Seen", "plugin/loop: Forwarding loop detected", "plugin/forward: no nameservers found", "plugin/forward: not an IP address or file"}},
		{Any: []string{"Error during parsing", "Syntax error"}, All: []string{"Corefile:"}},
		// Caddy's parser, behind the name of the plugin whose block is wrong.
		{Any: []string{"Wrong argument count or unexpected line ending", "unknown property"}, All: []string{"plugin/"}},
		// The ready plugin listens on this port, and an older Corefile does not load it.
		{Any: []string{":8181/ready"}, Faults: []fault.Kind{fault.Refused}, Given: []string{"Corefile:"}, Confidence: Possible},
	},
	Refines: []ID{"addon-crash-loop"},
	Fix: func(Facts) Fix {
		return Fix{
			Summary:  "Correct the line that the message names. For a loop, forward to the VPC's resolver, 169.254.169.253, or point the kubelet's resolvConf at the real upstream file.",
			Commands: []string{"kubectl get configmap coredns -n kube-system -o jsonpath='{.data.Corefile}'"},
		}
	},
})

package rules

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/joinwatch/joinwatch/shared/internal/evidence"
	"github.com/joinwatch/joinwatch/shared/internal/resource"
)

var readyRules = []*Rule{
	kubeletStoppedReporting, plegUnhealthy, nodeResourcePressure, cloudProviderUninitialized, karpenterNotRegistered,
	startupTaintStuck, deviceNotAdvertised, servingCertificatePending, nodegroupLabelsMissing,
}

// settlingTime is ample for the controllers to label a new Node and sign its certificate.
const settlingTime = 2 * time.Minute

// nodeCondition finds a Node with the condition. The messages of a pasted condition count only when
// no Node could be read from the paste: its events may tell of an older state.
func nodeCondition(e *evidence.Evidence, holds func(resource.Condition) bool, signs ...Sign) []Finding {
	nodes, origin := nodesIn(e)
	for _, node := range nodes {
		if i := slices.IndexFunc(node.Status.Conditions, holds); i >= 0 {
			condition := node.Status.Conditions[i]
			return observed("", Facts{Node: node.Metadata.Name}, cite(origin, cmp.Or(condition.Message, condition.Reason, condition.Type)))
		}
	}
	return unlessLive(e, signs...)
}

// The node lifecycle controller, node_lifecycle_controller.go.
var statusMissing = Sign{Any: []string{"Kubelet stopped posting node status"}}

// The same controller taints such a Node. The scheduler names the taints of all Nodes, so only a sole reason counts.
var unreachableTaint = Sign{Any: []string{"node.kubernetes.io/unreachable"}, Confidence: Likely, Where: func(r *evidence.Record) bool {
	soleReason := strings.Count(evidence.Fold(r.Text), "node(s)") == 1 && !r.Has("Insufficient") && !r.Has("Too many pods")
	return r.Has("Taints: node.kubernetes.io/unreachable") || soleReason && r.Has("taint {node.kubernetes.io/unreachable")
}}

var kubeletStoppedReporting = &Rule{
	ID: "kubelet-stopped-reporting", Stage: Ready, Title: "the kubelet has stopped reporting",
	Explanation: "The Node registered, and then its heartbeats ended. The instance has run out of memory, rebooted or lost its path to " +
		"the API server, or its role is no longer mapped.",
	Link: "https://kubernetes.io/docs/reference/node/node-status/#heartbeats",
	Fix: func(f Facts) Fix {
		return Fix{
			Summary: "Look for an out-of-memory kill or a reboot on the console, then for Unauthorized in the kubelet's log. If it was memory, reserve more for the system.",
			Commands: []string{
				command("aws ec2 get-console-output --latest --output text --instance-id %s", cmp.Or(f.InstanceID, "INSTANCE_ID")),
				"journalctl -u kubelet --no-pager -n 100",
			},
		}
	},
	Reads: []Sign{statusMissing, statusNeverPosted, unreachableTaint},
	Inspect: func(e *evidence.Evidence) []Finding {
		if neverReported(e) {
			return nil
		}
		return nodeCondition(e, func(c resource.Condition) bool { return c.Type == "Ready" && c.Status == "Unknown" && c.Reason != "" }, statusMissing, unreachableTaint)
	},
	Transient: true,
}

// The kubelet, pleg/generic.go. Before the first listing, old releases give the largest possible duration.
var plegStalled = Sign{Any: []string{"pleg was last seen active"}, Unless: []string{"2562047h"}}

var plegUnhealthy = &Rule{
	ID: "pleg-unhealthy", Stage: Ready, Title: "the container runtime is too slow for the kubelet",
	Explanation: "The kubelet lists all containers every second, and marks the Node NotReady when one listing takes over three minutes. " +
		"A disk out of burst credit, too many pods or one hung container does that.",
	Link: "https://repost.aws/knowledge-center/eks-node-status-ready",
	Fix: lookAt("Check the root volume's throughput and the number of containers. Restarting the runtime gives relief; a faster volume or fewer pods cures it.",
		"time crictl ps -a", "systemctl restart containerd"),
	Reads: []Sign{plegStalled},
	Inspect: func(e *evidence.Evidence) []Finding {
		return nodeCondition(e, func(c resource.Condition) bool { return plegStalled.matches(&evidence.Record{Text: c.Message}) }, plegStalled)
	},
	ClearedBy: becameReady, Transient: true,
}

// The kubelet: nodestatus/setters.go, eviction/eviction_manager.go and oom/oom_watcher_linux.go; the scheduler.
var pressureSigns = []Sign{
	{Any: []string{
		"KubeletHasInsufficientMemory", "NodeHasInsufficientMemory", "KubeletHasInsufficientPID", "NodeHasInsufficientPID",
		"low on resource: memory", "low on resource: pids", "attempting to reclaim memory", "attempting to reclaim resourceName=memory",
		"node had condition: [MemoryPressure", "node had condition: [PIDPressure",
	}},
	{Any: []string{"System OOM encountered", "taint {node.kubernetes.io/memory-pressure", "taint {node.kubernetes.io/pid-pressure"}, Confidence: Likely},
	// The kernel, mm/oom_kill.c; the Go runtime, when clone fails with EAGAIN.
	{Any: []string{"Out of memory: Kill"}, Unless: []string{"cgroup"}, Confidence: Likely},
	{Any: []string{"failed to create new OS thread"}, All: []string{"errno=11"}, Confidence: Likely},
}

var nodeResourcePressure = &Rule{
	ID: "node-resource-pressure", Stage: Ready, Title: "the node is short of memory or process IDs",
	Explanation: "Below its eviction threshold the kubelet taints the Node and evicts pods. On a new node this means that the " +
		"DaemonSets and the system alone outgrow the instance type.",
	Link:  "https://kubernetes.io/docs/concepts/scheduling-eviction/node-pressure-eviction/",
	Fix:   describeNode("Use a larger instance type, or give the pods that run on every node requests and limits that fit."),
	Reads: pressureSigns,
	Inspect: func(e *evidence.Evidence) []Finding {
		return nodeCondition(e, func(c resource.Condition) bool {
			return (c.Type == "MemoryPressure" || c.Type == "PIDPressure") && c.Status == "True"
		}, pressureSigns...)
	},
	ClearedBy: []string{"NodeHasSufficientMemory"}, Explains: []ID{"kubelet-stopped-reporting", "pleg-unhealthy"}, Transient: true, AfterReady: true,
}

var deviceSigns = []Sign{
	// Karpenter, nodeclaim/lifecycle/initialization.go.
	{Any: []string{"was requested but not registered", "didn't register on the node"}},
	{Any: []string{"of resource nvidia.com/gpu, but found 0", "of resource aws.amazon.com/neuron, but found 0"}},
	// NVIDIA's kernel module.
	{Any: []string{"NVRM:"}, All: []string{"is not supported by"}},
	// NVIDIA's device plugin, cmd/nvidia-device-plugin.
	{Any: []string{
		"Failed to initialize NVML", "could not load NVML library", "Incompatible platform detected", "Incompatible strategy detected",
		"No devices found. Waiting indefinitely", "couldn't communicate with the NVIDIA driver",
	}},
	// The scheduler, which says the same when every device is taken.
	{Any: []string{"Insufficient nvidia.com/gpu", "Insufficient aws.amazon.com/neuron", "Insufficient vpc.amazonaws.com/efa"}, Confidence: Possible},
}

var deviceName = pattern(`[a-z.]+\.com/[a-z][\w-]+`)

var deviceNotAdvertised = &Rule{
	ID: "device-not-advertised", Stage: Ready, Title: "the node does not advertise its GPU or other device",
	Explanation: "A device can be scheduled only once its plugin has registered it with the kubelet. That takes the driver, which only " +
		"the accelerated AMIs have, and a plugin pod that tolerates the node's taints.",
	Link: "https://docs.aws.amazon.com/eks/latest/userguide/ml-eks-optimized-ami.html",
	Fix: func(f Facts) Fix {
		return describeNode("Use an accelerated AMI, and run the device plugin for " + cmp.Or(f.Resource, "the resource") + " on the node.")(f)
	},
	Reads: deviceSigns,
	Inspect: func(e *evidence.Evidence) []Finding {
		findings := unlessLive(e, deviceSigns...)
		for i := range findings {
			findings[i].Facts.Resource = deviceName.find(findings[i].Last.Text)
		}
		const gpu, driverInstallTime = "nvidia.com/gpu", 10 * time.Minute
		node := e.Node.Value
		plugin := slices.ContainsFunc(e.Pods.Value, func(p resource.Pod) bool { return strings.Contains(p.DaemonSet(), "nvidia-device-plugin") })
		offered := slices.ContainsFunc(slices.Collect(maps.Keys(node.Status.Allocatable)), func(name string) bool {
			return strings.HasPrefix(name, "nvidia.com/") && node.Status.Allocatable[name] != "0"
		})
		if plugin && !offered && gpuFamily.matches(e.Instance.Value.InstanceType) && node.Ready() && nodeOlderThan(e, driverInstallTime) {
			return observed("The device plugin has a pod on the node, and the Node offers no GPU.", Facts{Resource: gpu}, cite(e.Instance.Origin, e.Instance.Value.InstanceType))
		}
		if e.Subject.Kind == "" && node.Status.Allocatable[gpu] == "0" && !offered {
			return append(findings, configured("The Node offers no GPU.", Facts{Resource: gpu}, cite(e.Node.Origin, gpu+": 0"))...)
		}
		return findings
	},
	Transient: true, AfterReady: true,
}

// The families with NVIDIA GPUs; g4ad has AMD's.
var gpuFamily = pattern(`^(?:p\d|gr?[5-9]|g4dn)`)

var servingCertificateSigns = []Sign{
	// The kubelet, pkg/kubelet/kubelet.go. Every node says it until its request is signed.
	{Any: []string{"no serving certificate available for the kubelet"}, AtLeast: 5},
	{Any: []string{"no serving certificate available for the kubelet"}, Confidence: Likely},
	// client-go, util/certificate/certificate_manager.go, after 15 minutes.
	{Any: []string{"Certificate request was not signed"}, Unless: []string{"kube-apiserver-client"}, Confidence: Likely},
	// The API server or metrics-server, calling the kubelet.
	{Any: []string{"remote error: tls: internal error"}, All: []string{":10250"}},
	{Any: []string{"error dialing backend: remote error: tls: internal error"}},
}

var servingCertificatePending = &Rule{
	ID: "serving-certificate-pending", Stage: Ready, Title: "the kubelet's serving certificate was never issued",
	Explanation: "EKS signs the request only if it comes from system:node: followed by the Node's name, and names that node's own " +
		"addresses. Until then the node is Ready, and logs, exec and metrics fail with a TLS error.",
	Link: "https://docs.aws.amazon.com/eks/latest/userguide/cert-signing.html",
	Fix: lookAt("Map the node role once only, as system:node:{{EC2PrivateDNSName}} in the groups system:bootstrappers and system:nodes. The request shows who the node was taken for.",
		"kubectl get csr --field-selector spec.signerName=kubernetes.io/kubelet-serving"),
	Reads: servingCertificateSigns,
	Inspect: func(e *evidence.Evidence) []Finding {
		findings := unlessLive(e, servingCertificateSigns...)
		if ready := (Sign{Any: becameReady}).last(e); ready != nil && !ready.Time.IsZero() {
			findings = slices.DeleteFunc(findings, func(f Finding) bool {
				return !f.Last.Time.IsZero() && f.Last.Time.Sub(ready.Time) < settlingTime
			})
		}
		return append(findings, pendingServingRequest(e)...)
	},
	// client-go, util/certificate. A kubelet that still lacks one goes on complaining after it is Ready.
	ClearedBy: append([]string{"Certificate expiration is", "Certificate signing request is issued"}, becameReady...),
	Transient: true, AfterReady: true,
}

func pendingServingRequest(e *evidence.Evidence) []Finding {
	serving := slices.DeleteFunc(slices.Clone(e.CSRs.Value), func(r resource.CSR) bool {
		// Listings show no signer before Kubernetes 1.18.
		unlabelled := r.Spec.SignerName == "" && strings.HasPrefix(r.Spec.Username, "system:node:")
		return r.Spec.SignerName != "kubernetes.io/kubelet-serving" && !unlabelled
	})
	for _, request := range serving {
		answered := slices.ContainsFunc(serving, func(other resource.CSR) bool {
			return other.Spec.Username == request.Spec.Username && len(other.Status.Conditions) > 0
		})
		if answered || e.Subject.Kind != "" && !nodeOlderThan(e, settlingTime) {
			continue
		}
		detail, proof := "The request "+request.Metadata.Name+" from "+request.Spec.Username+" is pending.", cite(e.CSRs.Origin, request.Metadata.Name)
		if e.Subject.NotEKS { // nothing approves them there by default
			return configured(detail, Facts{}, proof)
		}
		return observed(detail, Facts{}, proof)
	}
	return nil
}

var nodegroupLabelsMissing = &Rule{
	ID: "nodegroup-labels-missing", Stage: Ready, Title: "a managed node lacks its node group's labels",
	Explanation: "EKS counts a managed group's nodes by their eks.amazonaws.com/nodegroup label. User data that replaces --node-labels " +
		"drops it, so the group reports NodeCreationFailure although its nodes are Ready.",
	Link: "https://docs.aws.amazon.com/eks/latest/userguide/launch-templates.html#launch-template-custom-ami",
	Fix: func(f Facts) Fix {
		label := "eks.amazonaws.com/nodegroup=" + cmp.Or(f.Group, "GROUP")
		return Fix{
			Summary:  "Keep " + label + " and eks.amazonaws.com/nodegroup-image in the kubelet's --node-labels.",
			Commands: []string{command("kubectl label node %s %s", cmp.Or(f.Node, "NODE"), label)},
		}
	},
	Inspect: func(e *evidence.Evidence) []Finding {
		group, node := e.Nodegroup.Value, e.Node.Value
		if group.Name == "" || !node.Ready() || !nodeOlderThan(e, settlingTime) || node.Metadata.Labels["eks.amazonaws.com/nodegroup"] != "" {
			return nil
		}
		detail := "The Node has no label eks.amazonaws.com/nodegroup."
		for _, issue := range group.Health.Issues {
			if issue.Code == "NodeCreationFailure" {
				return observed(detail, Facts{Group: group.Name}, cite(e.Nodegroup.Origin, issue.Message))
			}
		}
		return configured(detail, Facts{Group: group.Name}, cite(e.Node.Origin, node.Metadata.Name))
	},
	AfterReady: true,
}

// The node lifecycle controller, of a Node that something other than its kubelet created.
var statusNeverPosted = Sign{Any: []string{"Kubelet never posted node status", "NodeStatusNeverUpdated"}}

// neverReported is true where the kubelet did not get as far as registering, as with the Nodes that
// Karpenter created for itself before 0.28.
func neverReported(e *evidence.Evidence) bool {
	return statusMissing.first(e) == nil && statusNeverPosted.first(e) != nil ||
		e.Node.Value.Condition("Ready").Reason == "NodeStatusNeverUpdated"
}

package rules

import (
	"cmp"
	"slices"

	"github.com/joinwatch/joinwatch/shared/internal/evidence"
	"github.com/joinwatch/joinwatch/shared/internal/fault"
	"github.com/joinwatch/joinwatch/shared/internal/resource"
)

var cniEC2Unreachable = &Rule{
	ID: "cni-ec2-api-unreachable", Stage: CNI, Title: "the VPC CNI cannot reach the EC2 API",
	Explanation: "ipamd calls EC2 before it writes the CNI configuration. It runs in a pod, so proxy settings of the host's units do " +
		"not reach it, and in a private VPC it needs the ec2 endpoint.",
	Link: "https://docs.aws.amazon.com/eks/latest/userguide/private-clusters.html",
	Fix: func(f Facts) Fix {
		return Fix{
			Summary: "Give the node a path to EC2 on port 443: a NAT route, or an ec2 endpoint with private DNS. Behind a proxy, set HTTPS_PROXY and NO_PROXY on the aws-node DaemonSet.",
			Commands: []string{
				command("aws ec2 describe-vpc-endpoints --filters %s", "Name=service-name,Values=com.amazonaws."+cmp.Or(f.Region, "REGION")+".ec2"),
			},
		}
	},
	Signs: []Sign{{Any: append([]string{"https://ec2."}, ipamdCalls...), Where: func(r *evidence.Record) bool {
		failure := r.Fault()
		calledEC2 := failure.At(fault.EC2) || failure.At(fault.UnknownTarget) && (r.Has("EC2") || r.Has("attached ENIs info"))
		return saidByIPAMD(r) && calledEC2 && (failure.Network() || failure.Is(fault.UntrustedCertificate))
	}}},
	Explains: []ID{"cni-unknown-instance-type"},
}

var cniThrottled = &Rule{
	ID: "cni-throttled", Stage: CNI, Title: "EC2 is throttling the VPC CNI",
	Explanation: "All callers in an account and region share one allowance of EC2 requests. Many nodes starting at once, or a small " +
		"WARM_IP_TARGET, use it up, and ipamd then starts late or cannot add addresses.",
	Link: "https://github.com/aws/amazon-vpc-cni-k8s/blob/master/docs/eni-and-ip-target.md",
	Fix: lookAt("Make ipamd call EC2 less often: drop WARM_IP_TARGET, or set MINIMUM_IP_TARGET to the usual number of pods a node. CloudTrail shows who else is calling.",
		setCNIVariables("WARM_IP_TARGET- WARM_ENI_TARGET=1")),
	Signs: []Sign{
		{Any: ipamdCalls, Faults: []fault.Kind{fault.Throttled}, Unless: housekeeping},
		{Any: []string{"RequestLimitExceeded"}, Where: saidByIPAMD, Unless: housekeeping},
	},
	ClearedBy: addressesAllocated, Transient: true,
}

var imdsStaleENI = &Rule{
	ID: "imds-stale-eni", Stage: CNI, Title: "instance metadata lists an interface that no longer exists",
	Explanation: "ipamd learns the node's interfaces from instance metadata, which can lag behind EC2. Older releases exit when they " +
		"then try to read or change one that has been deleted.",
	Link: cniTroubleshooting,
	Fix: func(f Facts) Fix {
		return Fix{Summary: "Replace the node, and upgrade the VPC CNI.", Commands: []string{upgradeAddon(f, "vpc-cni")}}
	},
	// EC2's answer, and IMDS's 404, in ipamd's pkg/awsutils/awsutils.go. A running ipamd gets over both.
	Signs: []Sign{
		{Any: []string{"InvalidNetworkInterfaceID.NotFound"}, All: []string{"Initialization failure"}},
		{Any: []string{"InvalidNetworkInterfaceID.NotFound"}, Where: saidByIPAMD, Unless: []string{"leaked", "delete", "detach"}, Confidence: Likely},
		{Any: []string{"failed to retrieve ENI metadata for ENI"}, All: []string{"404"}, Confidence: Likely},
	},
	Transient: true,
}

var cniUnknownInstanceType = &Rule{
	ID: "cni-unknown-instance-type", Stage: CNI, Title: "the VPC CNI does not know the instance type",
	Explanation: "ipamd has a built-in table of interface limits. For a type newer than the table it asks EC2, which old releases " +
		"cannot do and a role without ec2:DescribeInstanceTypes may not.",
	Link: "https://docs.aws.amazon.com/eks/latest/userguide/vpc-add-on-update.html",
	Fix: func(f Facts) Fix {
		return Fix{
			Summary:  "Upgrade the VPC CNI to a release that knows " + cmp.Or(f.InstanceType, "the type") + ", and allow ec2:DescribeInstanceTypes.",
			Commands: []string{upgradeAddon(f, "vpc-cni")},
		}
	},
	// ipamd, pkg/awsutils/awsutils.go.
	Signs: []Sign{
		{Any: []string{"due to unknown instance type", "limit): unknown instance type", "Failed to get ENI limits from file"}},
		{Any: []string{"unknown instance type"}, Where: saidByIPAMD},
	},
}

var cniSettingName = pattern(`\b(?:AWS_VPC|WARM|POD|IP|ENABLE|ADDITIONAL|NETWORK_POLICY)_[A-Z0-9_]+`)

var cniSettingsInvalid = &Rule{
	ID: "cni-settings-invalid", Stage: CNI, Title: "aws-node's settings are invalid",
	Explanation: "aws-node checks its environment variables at start-up and exits on a bad value or an unsupported combination. " +
		"Every node fails as soon as its pod restarts.",
	Link: cniSettingsGuide,
	Fix: func(f Facts) Fix {
		return Fix{
			Summary:  "Correct " + cmp.Or(f.Resource, "the setting that the message names") + " in the add-on's configuration or on the DaemonSet.",
			Commands: []string{"kubectl set env daemonset aws-node -n kube-system --list"},
		}
	},
	// The VPC CNI: cmd/aws-vpc-cni/main.go (entrypoint.sh before 1.12) and pkg/ipamd/ipamd.go.
	Signs: []Sign{{Any: []string{
		"ipamd: failed to validate configuration", "IPv4 and IPv6 are both enabled", "IPv4 and IPv6 are both disabled",
		"IPv6 is supported only in Prefix Delegation mode", "V6 is only supported in PD mode", "Setting WARM_PREFIX_TARGET = 0 is not supported",
		"MTU MUST be a valid integer", "IP_COOLDOWN_PERIOD MUST be", "cannot be less than 1280 or greater than 9001", "cannot be less than 576 or greater than 9001",
		"AWS_VPC_K8S_CNI_VETHPREFIX cannot be", "AWS_VPC_K8S_PLUGIN_LOG_FILE cannot be set to stdout",
		"ENFORCING_MODE must be set to either", "invalid Network policy mode",
	}}, {
		// ipamd 1.10 panics here when the manifest has neither ENABLE_IPv4 nor ENABLE_IPv6.
		Any: []string{"(*IPAMContext).StartNodeIPPoolManager"}, Given: []string{"nil pointer dereference"}, Confidence: Likely,
	}},
	Describe: func(_ *evidence.Evidence, f *Finding) { f.Facts.Resource = cniSettingName.find(f.Proof[0].Text) },
}

var cniPrefixNeedsNitro = &Rule{
	ID: "cni-prefix-needs-nitro", Stage: CNI, Title: "an IPv6 node needs a Nitro instance type",
	Explanation: "IPv6 pods get their addresses from a delegated prefix, which only Nitro instances support, so ipamd exits. " +
		"In an IPv4 cluster it only warns, and falls back on single addresses.",
	Link: "https://docs.aws.amazon.com/eks/latest/userguide/cni-ipv6.html",
	Fix: func(f Facts) Fix {
		return Fix{
			Summary:  "Replace " + cmp.Or(f.InstanceType, "the instance type") + " with a Nitro type.",
			Commands: []string{"aws ec2 describe-instance-types --filters Name=hypervisor,Values=nitro --query 'InstanceTypes[].InstanceType'"},
		}
	},
	// ipamd, pkg/ipamd/ipamd.go.
	Signs: []Sign{{Any: []string{"Prefix Delegation is not supported on non-nitro instance"}, All: []string{"IPv6"}}},
	Inspect: func(e *evidence.Evidence) []Finding {
		if !usesVPCCNI(e) || e.Cluster.Value.NetworkConfig.IPFamily != "ipv6" || e.InstanceType.Value.Hypervisor != "xen" {
			return nil
		}
		return stopsAWSNode(e, "The cluster is IPv6, and "+e.InstanceType.Value.InstanceType+" runs on Xen.", Facts{}, cite(e.InstanceType.Origin, "Hypervisor: xen"))
	},
	Refines: []ID{"cni-settings-invalid"},
}

var cniIPTablesUnsupported = &Rule{
	ID: "cni-iptables-unsupported", Stage: CNI, Title: "the VPC CNI cannot program iptables on this host",
	Explanation: "ipamd adds NAT and connection-mark rules at start-up. It exits when its iptables uses another backend than the host " +
		"(legacy or nftables), or when a kernel module is missing.",
	Link: cniTroubleshooting,
	Fix: func(f Facts) Fix {
		return Fix{
			Summary:  "Upgrade the VPC CNI to 1.13.1 or later, which follows the host's backend, and load the netfilter modules in the image.",
			Commands: []string{upgradeAddon(f, "vpc-cni"), "modprobe -a ip_tables iptable_nat iptable_mangle xt_connmark xt_comment"},
		}
	},
	// ipamd, pkg/networkutils/network.go.
	Signs: []Sign{
		{Any: []string{"ipt.NewChain error", "host network setup: failed to", "failed to set up host network", "AWS-SNAT-CHAIN", "AWS-CONNMARK-CHAIN"},
			All: []string{"tables", "exit status"}, Unless: []string{"Chain already exists"}},
		{Any: []string{"host network setup: failed to create iptables", "failed to detect iptables mode"}},
		{Any: []string{"failed to set up host network"}, Unless: []string{"RPF check", "find the link primary ENI", "primary interface"}, Confidence: Likely},
		// Any chained plugin, such as portmap, that runs iptables for a sandbox.
		{Any: []string{"can't initialize iptables table"}, All: []string{"sandbox"}, Confidence: Likely},
	},
}

var cniInstallFailed = &Rule{
	ID: "cni-install-failed", Stage: CNI, Title: "the CNI could not install itself on the host",
	Explanation: "Before ipamd starts, aws-node's containers copy plugins to /opt/cni/bin and set kernel parameters. A read-only " +
		"directory, SELinux or a missing privilege stops them, and there is no ipamd.log.",
	Link: cniTroubleshooting,
	Fix: lookAt("Make /opt/cni/bin and /etc/cni/net.d writable for the pod, and keep its init container privileged. That container's log names the step.",
		"kubectl logs -n kube-system -l k8s-app=aws-node -c aws-vpc-cni-init"),
	Signs: []Sign{
		// The VPC CNI: cmd/aws-vpc-cni-init and cmd/aws-vpc-cni; init.sh and entrypoint.sh before 1.12.
		{Any: []string{
			"Failed to install binaries", "Failed to install CNI binaries", "Failed to get primary MAC from IMDS", "Failed to configure system parameters",
			"Failed to configure IPv6 settings", "Failed to set rp_filter", "Failed to enable tcp_early_demux", "Failed to disable tcp_early_demux",
			"Failed to generate 10-awsconflist", "Failed to copy aws-cni", "Failed to copy 10-aws.conflist", "cannot stat /proc/sys/net/ipv4/tcp_early_demux",
			"cannot create regular file /host/opt/cni/bin", "cannot create regular file /host/etc/cni/net.d",
			"cannot remove /host/opt/cni/bin", "RPF check: open /proc/sys",
		}},
		// The container runtime, mounting the pod's host path.
		{Any: []string{"mkdir /opt/cni", "mkdir /etc/cni"}, All: []string{"read-only file system"}},
		// libcni, pkg/invoke/find.go.
		{Any: []string{"failed to find plugin"}, All: []string{"cni/bin"}, Confidence: Likely},
		// ipamd, rpc_handler.go: the binary on the host is not the one that came with it.
		{Any: []string{"wrong client version"}, Where: func(r *evidence.Record) bool { return saidByIPAMD(r) || r.Has("AddNetwork") }, Confidence: Likely},
	},
}

var cniStarved = &Rule{
	ID: "cni-starved", Stage: CNI, Title: "aws-node is killed for lack of memory",
	Explanation: "ipamd's memory grows with the size of the cluster. With too low a limit the kernel kills it again and again, " +
		"and no pod on the node gets an address meanwhile.",
	Link: cniTroubleshooting,
	Fix: lookAt("Raise or remove aws-node's memory limit.",
		"kubectl set resources daemonset aws-node -n kube-system -c aws-node --limits=memory=512Mi"),
	// The kernel, mm/oom_kill.c.
	Signs: []Sign{{Any: []string{"(aws-k8s-agent)"}, All: []string{"Killed process"}}},
	Inspect: func(e *evidence.Evidence) []Finding {
		for _, pod := range e.Pods.Value {
			if pod.OfDaemonSet("aws-node") && !pod.Ready() && slices.ContainsFunc(pod.Status.ContainerStatuses, killedForMemory) {
				return observed(pod.Metadata.Name+" was killed for using too much memory.", Facts{}, cite(e.Pods.Origin, "OOMKilled"))
			}
		}
		return nil
	},
	Transient: true, AfterReady: true,
}

func killedForMemory(status resource.ContainerStatus) bool {
	return slices.ContainsFunc([]*resource.StateDetail{status.State.Waiting, status.State.Terminated, status.LastState.Terminated},
		func(state *resource.StateDetail) bool { return state != nil && state.Reason == "OOMKilled" })
}

var policyAgentSigns = []Sign{
	// The CNI plugin, cmd/routed-eni-cni-plugin/cni.go.
	{Any: []string{"failed to setup network policy", "Failed to setup default network policy"}},
	// The agent, main.go and pkg/ebpf/bpf_client.go.
	{Any: []string{"unable to create controller PolicyEndpoints", "failed to wait for policyendpoint caches to sync", "Failed to recover the BPF state"}, Confidence: Likely},
	// The kubelet, kuberuntime_manager.go.
	{Any: []string{"restarting failed container aws-eks-nodeagent", "restarting failed container=aws-eks-nodeagent"}, Confidence: Possible},
}

var networkPolicyAgentDown = &Rule{
	ID: "network-policy-agent-down", Stage: CNI, Title: "the VPC CNI's network policy agent is down",
	Explanation: "The CNI plugin tells aws-eks-nodeagent, the second container of aws-node, about each new pod. While that container " +
		"is down the pod shows 1/2 ready, and where policies are enforced no sandbox can start.",
	Link: "https://docs.aws.amazon.com/eks/latest/userguide/network-policies-troubleshooting.html",
	Fix: lookAt("Read why the agent exits. It needs kernel 5.10 or later, the PolicyEndpoint CRD, and ports 8162 and 8163 free on the host.",
		"kubectl logs -n kube-system -l k8s-app=aws-node -c aws-eks-nodeagent --previous"),
	Reads: policyAgentSigns,
	Inspect: func(e *evidence.Evidence) []Finding {
		pod, _ := findPod(e, "aws-node")
		statuses := pod.Status.ContainerStatuses
		// The agent also crashes whenever ipamd is down, and is then not to blame.
		ipamdUp := slices.ContainsFunc(statuses, func(c resource.ContainerStatus) bool { return c.Name == "aws-node" && c.Ready })
		agentDown := slices.ContainsFunc(statuses, func(c resource.ContainerStatus) bool {
			return c.Name == "aws-eks-nodeagent" && !c.Ready && c.RestartCount > 1
		})
		if !ipamdUp || !agentDown {
			return unlessLive(e, policyAgentSigns...)
		}
		return observed("ipamd is ready, and aws-eks-nodeagent keeps restarting.", Facts{}, cite(e.Pods.Origin, "aws-eks-nodeagent"))
	},
	Transient: true, AfterReady: true,
}

var hostNetworkManagerConflict = &Rule{
	ID: "host-network-manager-conflict", Stage: CNI, Title: "the host's network manager interferes with pod networking",
	Explanation: "nm-cloud-setup adds routing rules that come before the CNI's, and udev's persistent MAC policy changes the address " +
		"of a pod's interface after the CNI has recorded it. The node is Ready and its pods cannot be reached.",
	Link: cniTroubleshooting,
	Fix: lookAt("Disable nm-cloud-setup in the image, set MACAddressPolicy=none in /usr/lib/systemd/network/99-default.link, and replace the nodes.",
		"systemctl disable --now nm-cloud-setup.service nm-cloud-setup.timer"),
	// The output of "ip rule" and "ip route", and systemd's 99-default.link.
	Signs:     []Sign{{Any: []string{"lookup 30200", "lookup 30400", "table 30200", "table 30400", "MACAddressPolicy=persistent"}, Confidence: Likely}},
	ClearedBy: []string{"MACAddressPolicy=none"}, AfterReady: true,
}

var cniRBACDenied = &Rule{
	ID: "cni-rbac-denied", Stage: CNI, Title: "aws-node's Kubernetes permissions or CRDs do not match its version",
	Explanation: "Each release of the VPC CNI comes with its own ClusterRole and custom resources. Changing only the image leaves ipamd " +
		"unable to read or update what it needs, and it exits.",
	Link: "https://docs.aws.amazon.com/eks/latest/userguide/vpc-add-on-self-managed-update.html",
	Fix: func(f Facts) Fix {
		return Fix{
			Summary:  "Apply the whole manifest, chart or add-on of the version that is running, not the image alone.",
			Commands: []string{"kubectl auth can-i --list --as system:serviceaccount:kube-system:aws-node", upgradeAddon(f, "vpc-cni")},
		}
	},
	// The API server's RBAC authorizer and controller-runtime's REST mapper, as ipamd logs them.
	Signs: []Sign{
		{Any: []string{"serviceaccount:kube-system:aws-node", "serviceaccount:kube-system:aws-vpc-cni"}, All: []string{"cannot"}, Unless: []string{"cannot create resource events"}},
		{Any: []string{"no matches for kind CNINode", "no matches for kind ENIConfig", "no matches for kind PolicyEndpoint"}, Unless: []string{"unable to recognize", "resource mapping not found"}},
		{Any: []string{"eniconfigs.crd.k8s.amazonaws.com", "cninodes.vpcresources.k8s.aws"}, All: []string{"could not find the requested resource"}},
		{Any: []string{"error communicating with apiserver", "Unable to reach API Server"}, Faults: []fault.Kind{fault.Unauthenticated}, Confidence: Likely},
		// The pod has no service account token.
		{Any: []string{"Failed to check API server connectivity: invalid configuration"}, Confidence: Likely},
	},
}

// housekeeping is what ipamd retries in the background, while pods go on getting addresses.
var housekeeping = []string{"tag the newly created ENI", "leaked ENI"}

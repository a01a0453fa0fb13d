package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/joinwatch/joinwatch/shared/internal/evidence"
	"github.com/joinwatch/joinwatch/shared/internal/resource"
)

const addressGuide = "https://docs.aws.amazon.com/eks/latest/best-practices/ip-opt.html"

var (
	// The CNI plugin, cmd/routed-eni-cni-plugin/cni.go; ipamd, pkg/ipamd/datastore. A healthy node
	// says so too while ipamd fetches more addresses.
	podGotNoAddress = Sign{Any: []string{"failed to assign an IP address to container", "no available IP/Prefix addresses", "no available IP addresses"}}
	// ipamd, pkg/awsutils/awsutils.go.
	addressesAllocated = []string{"Successfully created and attached a new ENI", "Successfully allocated IP address"}
)

var subnetIPsExhausted = &Rule{
	ID: "subnet-ips-exhausted", Stage: CNI, Title: "the pod subnet has run out of addresses",
	Explanation: "Each pod takes an address of the subnet, and ipamd keeps a whole interface's worth in reserve on every node. " +
		"When there are none left the node is usually still Ready, and its pods stay in ContainerCreating.",
	Link: addressGuide,
	Fix: func(f Facts) Fix {
		return Fix{
			Summary: "Free addresses in " + cmp.Or(f.Subnet, "the subnet") + " by lowering the warm pool and deleting detached interfaces. " +
				"For lasting room, add a subnet in the same zone and tag it kubernetes.io/role/cni=1.",
			Commands: []string{
				setCNIVariables("WARM_IP_TARGET=2 MINIMUM_IP_TARGET=10"),
				command("aws ec2 describe-network-interfaces --filters %s Name=status,Values=available", "Name=subnet-id,Values="+cmp.Or(f.Subnet, "SUBNET_ID")),
			},
		}
	},
	Signs: []Sign{
		// EC2's answer to ipamd. RunInstances has the same code with other words.
		{Any: []string{"InsufficientFreeAddressesInSubnet"}, Where: func(r *evidence.Record) bool { return saidByIPAMD(r) || r.Has("branch ENI") }},
		{Any: []string{"The specified subnet does not have enough free addresses"}, Unless: []string{"Launching", "RunInstances", "Fleet"}},
		// ipamd, pkg/ipamd/ipamd.go.
		{Any: []string{"subnet doesn't seem to have enough IPs", "Recently we had InsufficientCidr error"}, Confidence: Likely},
	},
	Reads: []Sign{podGotNoAddress}, Inspect: inspectPodSubnet,
	ClearedBy: addressesAllocated, Explains: []ID{"eniconfig-invalid", "max-pods-too-high"}, AfterReady: true,
}

func inspectPodSubnet(e *evidence.Evidence) []Finding {
	if e.Subject.Kind == "" {
		return fullSubnetShown(e)
	}
	subnet, known := podSubnet(e)
	if !known || subnet.AvailableIPAddressCount >= addressesPerStep(e) || hasSpareSubnet(e, subnet) {
		return nil
	}
	free := subnet.AvailableIPAddressCount
	detail := fmt.Sprintf("%s (%s) has %d free addresses.", subnet.SubnetID, subnet.AvailabilityZone, free)
	facts, proof := Facts{Subnet: subnet.SubnetID}, cite(e.Subnets.Origin, fmt.Sprintf("%s AvailableIpAddressCount: %d", subnet.SubnetID, free))
	// Short of a whole interface's worth, ipamd still takes single addresses while there are any.
	exhausted := free <= 1 || cniEnables(e, "ENABLE_PREFIX_DELEGATION")
	starved, held := podGotNoAddress.last(e), podAddressesOf(e.Instance.Value)
	switch {
	case exhausted && starved != nil && stillStarved(e, starved):
		return observed(detail, facts, quote(starved), proof)
	case free == 0 && held == noAddresses && (e.Node.Value.Ready() || nodeOlderThan(e, podPlacementTime)):
		return observed(detail+" The instance holds none for pods.", facts, proof, cite(e.Instance.Origin, "no secondary address or prefix"))
	case exhausted && e.Subject.Kind == resource.SubjectTemplate, free == 0 && held != someAddresses:
		return configured(detail, facts, proof)
	case free == 0 || e.Subject.Kind == resource.SubjectTemplate:
		// Warm pools empty a subnet long before pods go short.
		return []Finding{{Confidence: Possible, Detail: detail, Facts: facts, Proof: []Quotation{proof}}}
	}
	return nil
}

// stillStarved tells a pod that waits, for which the kubelet tries again and again, from one that got its address.
func stillStarved(e *evidence.Evidence, last *evidence.Record) bool {
	const longestSilence = 10 * time.Minute // the kubelet sends a repeated event every five
	return last.Time.IsZero() || e.Subject.CollectedAt.Sub(last.Time) < longestSilence
}

// podAddresses says whether an instance holds addresses that ipamd can give to pods.
type podAddresses int

const (
	addressesNotListed podAddresses = iota
	noAddresses
	someAddresses
)

func podAddressesOf(instance resource.Instance) podAddresses {
	held := addressesNotListed
	for _, eni := range instance.NetworkInterfaces {
		if len(eni.Addresses) > 1 || len(eni.Prefixes) > 0 {
			return someAddresses
		}
		if len(eni.Addresses) == 1 {
			held = noAddresses
		}
	}
	return held
}

// fullSubnetShown reads a full subnet that a person shows beside a pod that got no address.
func fullSubnetShown(e *evidence.Evidence) []Finding {
	starved := podGotNoAddress.last(e)
	i := slices.IndexFunc(e.Subnets.Value, func(s resource.Subnet) bool {
		// In a subnet that has been cut down, a count of zero is only a field left out.
		return s.AvailableIPAddressCount == 0 && s.SubnetID != "" && s.VPCID != "" && s.CIDRBlock != "" && s.AvailabilityZone != ""
	})
	if starved == nil || i < 0 {
		return nil
	}
	id := e.Subnets.Value[i].SubnetID
	return configured(id+" has no free addresses.", Facts{Subnet: id}, quote(starved), cite(e.Subnets.Origin, id))
}

func podSubnet(e *evidence.Evidence) (resource.Subnet, bool) {
	if !usesVPCCNI(e) || e.Subnets.Presence != resource.Present || e.Cluster.Value.NetworkConfig.IPFamily == "ipv6" {
		return resource.Subnet{}, false
	}
	id := e.Instance.Value.SubnetID
	if customNetworking(e) {
		config, _ := selectedENIConfig(e)
		id = config.Spec.Subnet
	}
	i := slices.IndexFunc(e.Subnets.Value, func(s resource.Subnet) bool { return s.SubnetID == id })
	if i < 0 {
		return resource.Subnet{}, false
	}
	return e.Subnets.Value[i], true
}

// addressesPerStep is how many addresses ipamd asks for at once: a /28, or a whole interface.
func addressesPerStep(e *evidence.Evidence) int {
	if cniEnables(e, "ENABLE_PREFIX_DELEGATION") {
		return 16
	}
	return max(2, e.InstanceType.Value.NetworkInfo.IPv4AddressesPerInterface)
}

// hasSpareSubnet reports whether subnet discovery gives ipamd somewhere else to go.
func hasSpareSubnet(e *evidence.Evidence, full resource.Subnet) bool {
	return !customNetworking(e) && cniSetting(e, "ENABLE_SUBNET_DISCOVERY") != "false" &&
		slices.ContainsFunc(e.Subnets.Value, func(s resource.Subnet) bool {
			role, tagged := s.Tags.Lookup("kubernetes.io/role/cni")
			return tagged && role != "0" && s.VPCID == full.VPCID && s.AvailabilityZone == full.AvailabilityZone &&
				s.AvailableIPAddressCount >= addressesPerStep(e)
		})
}

var subnetPrefixesExhausted = &Rule{
	ID: "subnet-prefixes-exhausted", Stage: CNI, Title: "the pod subnet has no free /28 prefix",
	Explanation: "With prefix delegation ipamd needs aligned blocks of 16 addresses. A subnet that single addresses have fragmented " +
		"can show hundreds free and still have no such block.",
	Link: "https://docs.aws.amazon.com/eks/latest/best-practices/prefix-mode-linux.html",
	Fix: func(f Facts) Fix {
		return Fix{
			Summary: "Move the nodes to a fresh subnet, or reserve a range of " + cmp.Or(f.Subnet, "this one") + " for prefixes.",
			Commands: []string{
				command("aws ec2 create-subnet-cidr-reservation --subnet-id %s --reservation-type prefix --cidr CIDR", cmp.Or(f.Subnet, "SUBNET_ID")),
			},
		}
	},
	// EC2's answers to AssignPrivateIpAddresses and CreateNetworkInterface.
	Signs: []Sign{
		{Any: []string{"InsufficientCidrBlocks", "does not have enough free cidr blocks", "not enough free cidr blocks"}},
		{Any: []string{"sufficient free Ipv4 addresses or prefixes"}},
	},
	ClearedBy: addressesAllocated, Refines: []ID{"subnet-ips-exhausted"}, Explains: []ID{"eniconfig-invalid", "max-pods-too-high"}, AfterReady: true,
}

var cniSubnetsExcluded = &Rule{
	ID: "cni-subnets-excluded", Stage: CNI, Title: "tags exclude every subnet from pod networking",
	Explanation: "ipamd creates no interface in a subnet tagged kubernetes.io/role/cni=0, and found no other tagged subnet in the node's zone.",
	Link:        cniSettingsGuide,
	Fix: func(f Facts) Fix {
		return Fix{
			Summary:  "Tag a subnet in " + cmp.Or(f.Zone, "the node's zone") + " for pods, and leave ENABLE_SUBNET_DISCOVERY on.",
			Commands: []string{"aws ec2 create-tags --resources POD_SUBNET_ID --tags Key=kubernetes.io/role/cni,Value=1"},
		}
	},
	// ipamd, pkg/awsutils/awsutils.go.
	Signs:     []Sign{{Any: []string{"no valid subnets available for ENI creation"}}},
	ClearedBy: addressesAllocated, AfterReady: true,
}

var eniLimitReached = &Rule{
	ID: "eni-limit-reached", Stage: CNI, Title: "EC2 allows no more network interfaces",
	Explanation: "The instance has all the interfaces that its type allows, or the account has used its quota for the region. " +
		"ipamd cannot grow its pool, so further pods get no address.",
	Link: "https://docs.aws.amazon.com/vpc/latest/userguide/amazon-vpc-limits.html#vpc-limits-enis",
	Fix: lookAt("Delete interfaces that earlier nodes left behind, or raise the quota. If the instance itself is full, use a larger type or prefix delegation.",
		"aws ec2 describe-network-interfaces --filters Name=status,Values=available 'Name=description,Values=aws-K8S-*'",
		"aws service-quotas get-service-quota --service-code vpc --quota-code L-DF5E4CA3"),
	// EC2's answers to AttachNetworkInterface and CreateNetworkInterface; ipamd, pkg/awsutils/awsutils.go.
	Signs: []Sign{
		{Any: []string{"AttachmentLimitExceeded", "NetworkInterfaceLimitExceeded", "maximum number of network interfaces has been reached"}, Where: saidByIPAMD},
		{Any: []string{"AttachmentLimitExceeded: Interface count", "no available device number"}},
	},
	ClearedBy: []string{"Successfully created and attached a new ENI"}, Explains: []ID{"eniconfig-invalid"}, AfterReady: true, Transient: true,
}

// ipamd, pkg/ipamd/ipamd.go: every interface is attached and a pod still got no address.
var interfacesFull = Sign{Any: []string{"max ENI limit", "max ENI already attached"}, Given: podGotNoAddress.Any, Confidence: Likely}

var maxPodsTooHigh = &Rule{
	ID: "max-pods-too-high", Stage: CNI, Title: "the node accepts more pods than it has addresses for",
	Explanation: "Without prefix delegation an instance holds a fixed number of pod addresses, and custom networking takes one " +
		"interface's worth away. The scheduler goes by the kubelet's maxPods, so the pods beyond that number never start.",
	Link: "https://docs.aws.amazon.com/eks/latest/userguide/cni-increase-ip-addresses.html",
	Fix: func(f Facts) Fix {
		return Fix{
			Summary:  "Lower the kubelet's maxPods to " + cmp.Or(f.Expected, "what the instance type holds") + ", or turn on prefix delegation.",
			Commands: []string{setCNIVariables("ENABLE_PREFIX_DELEGATION=true")},
		}
	},
	Signs: []Sign{interfacesFull},
	Inspect: func(e *evidence.Evidence) []Finding {
		limits := e.InstanceType.Value.NetworkInfo
		interfaces := limits.MaximumNetworkInterfaces
		if customNetworking(e) {
			interfaces--
		}
		const hostNetworkPods = 2 // aws-node and kube-proxy
		room := interfaces*(limits.IPv4AddressesPerInterface-1) + hostNetworkPods
		allowed, err := strconv.Atoi(e.Node.Value.Status.Allocatable["pods"])
		if err != nil || interfaces <= 0 || allowed <= room || !usesVPCCNI(e) || cniEnables(e, "ENABLE_PREFIX_DELEGATION") {
			return nil
		}
		// It does no harm until the node fills up.
		confidence := Possible
		if interfacesFull.last(e) != nil {
			confidence = Likely
		}
		return []Finding{{
			Confidence: confidence, Facts: Facts{Expected: strconv.Itoa(room)},
			Detail: fmt.Sprintf("The Node accepts %d pods, and has addresses for %d.", allowed, room),
			Proof:  []Quotation{cite(e.Node.Origin, "pods: "+strconv.Itoa(allowed))},
		}}
	},
	AfterReady: true, Transient: true,
}

// The VPC resource controller says it of every such node, whether or not a pod there needs a trunk.
var trunkUnsupported = Sign{Any: []string{"is not supported for trunk interface"}, Confidence: Possible}

var trunkENIMissing = &Rule{
	ID: "trunk-eni-missing", Stage: CNI, Title: "the node has no trunk interface for pod security groups",
	Explanation: "A pod with a SecurityGroupPolicy needs a branch of the node's trunk interface. EKS attaches one only to supported " +
		"instance types with a free slot, and only if the cluster role allows it. Other pods are not affected.",
	Link: "https://docs.aws.amazon.com/eks/latest/userguide/security-groups-pods-deployment.html",
	Fix: func(f Facts) Fix {
		return Fix{
			Summary: "Attach AmazonEKSVPCResourceController to the cluster role, set ENABLE_POD_ENI, and replace the nodes with a type that supports trunking (no t family does).",
			Commands: []string{
				command("aws iam attach-role-policy --role-name CLUSTER_ROLE --policy-arn %s", "arn:"+cmp.Or(f.Partition, "aws")+":iam::aws:policy/AmazonEKSVPCResourceController"),
				setCNIVariables("ENABLE_POD_ENI=true"),
			},
		}
	},
	Signs: []Sign{
		// ipamd, pkg/ipamd/ipamd.go and rpc_handler.go. A pod may also arrive just before the trunk does.
		{Any: []string{"No slot available for a trunk ENI"}},
		{Any: []string{"No trunk ENI found", "No trunk ENI Link Index found"}, Confidence: Likely},
		// The scheduler; the VPC resource controller, as a Node event.
		{Any: []string{"Insufficient vpc.amazonaws.com/pod-eni", "NodeTrunkFailedInit"}, Confidence: Likely},
	},
	Reads:     []Sign{trunkUnsupported},
	Inspect:   func(e *evidence.Evidence) []Finding { return unlessLive(e, trunkUnsupported) },
	ClearedBy: []string{"NodeTrunkInitiated"}, AfterReady: true, Transient: true,
}

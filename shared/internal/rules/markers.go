package rules

import "github.com/joinwatch/joinwatch/shared/internal/evidence"

// Marker is a message that shows how far a join got.
type Marker struct {
	Passed Stage // this stage and all below it
	// Hint marks a message that a crash loop or a pasted status prints as well. It says where to
	// look, and cancels nothing.
	Hint bool
	// Attempt marks a call that the kubelet repeats between its own failures, so that it cancels
	// one of those only when it comes well after it.
	Attempt bool
	// Success marks the sign of a working node that a healthy verdict needs.
	Success bool
	// Record is the newest such message, and Quotation its text.
	Record    *evidence.Record
	Quotation Quotation

	sign Sign
}

// The kubelet, kubelet_node_status.go.
var becameReady = []string{"event=NodeReady", "Recording NodeReady event", "status is now: NodeReady", "Fast updating node status as it just became ready"}

// The kubelet: kubelet_node_status.go, the lease controller and volume/csi/csi_plugin.go.
var kubeletCallFailed = []string{"Unable to register node", "Failed to ensure lease exists", "Failed to contact API server when waiting for CSINode"}

var markers = []Marker{
	// cloud-init, cmd/main.py; nodeadm, cmd/nodeadm/init/init.go; AL2's bootstrap.sh.
	{Passed: Launch, Hint: true, sign: Sign{Any: []string{"Cloud-init v.", "Loading configuration..", "[eks-bootstrap] INFO: starting"}}},
	// The same two, as they hand over to the kubelet; the kubelet, cmd/kubelet/app/server.go.
	{Passed: Boot, Hint: true, sign: Sign{Any: []string{"Running daemons", "INFO: complete!", "Started kubelet"}}},
	// The kubelet, kubelet_node_status.go: it has read its configuration and is calling the API server.
	{Passed: Boot, Attempt: true, sign: Sign{Any: append([]string{"Attempting to register node"}, kubeletCallFailed...)}},
	// The kubelet, kubelet.go and its informers: it is running, and has no Node yet.
	{Passed: Boot, Attempt: true, sign: Sign{
		Any: []string{"Error getting node", "Error getting the current node from lister", "list *v1.Node:", "list *v1.CSIDriver:"}, Where: from(evidence.Kubelet),
	}},
	// Whatever the API server answers, the path to it is open.
	{Passed: Network, sign: Sign{Any: kubeletCallFailed, All: []string{"Unauthorized"}, Unless: []string{"UnauthorizedOperation"}}},
	{Passed: Auth, sign: Sign{Any: []string{"Unable to register node"}, All: []string{"is forbidden"}, Unless: []string{"system:anonymous"}}},
	// The kubelet, kubelet_node_status.go; kubeadm, cmd/join.go.
	{Passed: Register, sign: Sign{Any: []string{"Successfully registered node", "This node has joined the cluster"}}},
	// The VPC CNI: cmd/aws-vpc-cni-init, cmd/aws-vpc-cni (entrypoint.sh before 1.12) and cmd/aws-k8s-agent.
	{Passed: Runtime, Hint: true, sign: Sign{Any: []string{"CNI init container done", "Starting IPAM daemon", "Starting L-IPAMD"}}},
	{Passed: CNI, Success: true, sign: Sign{Any: []string{"Successfully copied CNI plugin binary and config file", "Foregrounding IPAM daemon"}}},
	{Passed: CNI, Success: true, sign: Sign{Any: becameReady}},
	// The kubelet, nodestatus/setters.go.
	{Passed: CNI, Hint: true, Success: true, sign: Sign{Any: []string{"kubelet is posting ready status"}}},
}

// Markers returns the progress markers that the logs hold, lowest stage first.
func Markers(e *evidence.Evidence) []Marker {
	var found []Marker
	for _, marker := range markers {
		if marker.Record = marker.sign.last(e); marker.Record != nil {
			marker.Quotation = quote(marker.Record)
			found = append(found, marker)
		}
	}
	return found
}

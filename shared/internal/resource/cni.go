package resource

import (
	"cmp"
	"slices"
)

// AWSNode returns the specification of the VPC CNI's pod: the one on the Node, or else the one that
// its DaemonSet would put there. It reports false where another CNI, or none, serves the node.
func (s *Snapshot) AWSNode() (PodSpec, bool) {
	// A group with settings of its own gets a copy of the DaemonSet under another name.
	if i := slices.IndexFunc(s.Pods.Value, func(p Pod) bool {
		return p.OfDaemonSet("aws-node") || p.Spec.Container("aws-node").Name != ""
	}); i >= 0 {
		return s.Pods.Value[i].Spec, true
	}
	i := slices.IndexFunc(s.DaemonSets.Value, func(d DaemonSet) bool { return d.Metadata.Name == "aws-node" })
	if i < 0 {
		return PodSpec{}, false
	}
	// Cilium and Calico users keep aws-node off some nodes or all with a selector.
	set := s.DaemonSets.Value[i]
	spec := set.Spec.Template.Spec
	if node, registered := s.Node.Get(); registered && !spec.Selects(node) {
		return spec, false
	}
	if set.Status.DesiredNumberScheduled > 0 {
		return spec, true
	}
	replaced := slices.ContainsFunc(s.DaemonSets.Value, func(d DaemonSet) bool { return d.Metadata.Name != "aws-node" && IsCNI(d.Metadata.Name) })
	doneWithout := len(spec.NodeSelector) > 0 && s.NodeCounts.Value.ReadyLinux > 0
	return spec, !replaced && !doneWithout
}

// CredentialSource is how a pod gets its AWS credentials.
type CredentialSource string

// The sources of credentials.
const (
	FromNodeRole    CredentialSource = "the node role"
	FromIRSA        CredentialSource = "IRSA"
	FromPodIdentity CredentialSource = "Pod Identity"
)

// PodIdentity is the AWS identity of a pod.
type PodIdentity struct {
	Source         CredentialSource
	RoleARN        string // empty for the node role, and where the association could not be read
	ServiceAccount string
}

// CNIIdentity returns the identity that aws-node uses. What the webhook put into the pod decides: a
// pod that is older than its service account's role, or that the webhook missed, uses the node role.
func (s *Snapshot) CNIIdentity() PodIdentity {
	spec, _ := s.AWSNode()
	intended, container := s.IntendedCNIIdentity(), spec.Container("aws-node")
	switch {
	case container.Getenv("AWS_ROLE_ARN") != "":
		return PodIdentity{FromIRSA, container.Getenv("AWS_ROLE_ARN"), intended.ServiceAccount}
	case container.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI") != "" && intended.Source != FromPodIdentity:
		return PodIdentity{Source: FromPodIdentity, ServiceAccount: intended.ServiceAccount}
	case container.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI") == "" && spec.NodeName != "" && container.Name != "":
		return PodIdentity{Source: FromNodeRole, ServiceAccount: intended.ServiceAccount}
	}
	return intended
}

// IntendedCNIIdentity returns the identity that a new aws-node pod would get. As in the webhook, a
// Pod Identity association wins over an IRSA annotation.
func (s *Snapshot) IntendedCNIIdentity() PodIdentity {
	spec, _ := s.AWSNode()
	account := cmp.Or(spec.ServiceAccountName, "aws-node")
	for _, association := range s.PodIdentityAssociations.Value {
		if association.Namespace == "kube-system" && association.ServiceAccount == account {
			return PodIdentity{FromPodIdentity, association.RoleARN, account}
		}
	}
	for _, candidate := range s.ServiceAccounts.Value {
		if candidate.Metadata.Name == account && candidate.RoleARN() != "" {
			return PodIdentity{FromIRSA, candidate.RoleARN(), account}
		}
	}
	return PodIdentity{Source: FromNodeRole, ServiceAccount: account}
}

package deployment

// Tags that tie an instance to a cluster. Discovery and the condition on ssm:SendCommand must agree on them.
const (
	// ClusterTagPrefix is followed by the cluster's name. The value is "owned" or "shared".
	ClusterTagPrefix = "kubernetes.io/cluster/"
	// TagManagedCluster and TagNodegroup are on the instances of a managed node group.
	TagManagedCluster = "eks:cluster-name"
	TagNodegroup      = "eks:nodegroup-name"
	// TagProvisionedCluster is on the instances of Karpenter and of Auto Mode.
	TagProvisionedCluster = "eks:eks-cluster-name"
)

// ClusterNameTags returns the tags whose value is a cluster's name. The last one comes only once a node has joined.
func ClusterNameTags() []string {
	return []string{
		TagManagedCluster,
		TagProvisionedCluster,
		"alpha.eksctl.io/cluster-name",
		"eksctl.cluster.k8s.io/v1alpha1/cluster-name",
		"aws:eks:cluster-name",
	}
}

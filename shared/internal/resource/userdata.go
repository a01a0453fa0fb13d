package resource

// UserData is all that is kept of an instance's user data: a hash and the cluster settings.
type UserData struct {
	SHA256      string `json:"sha256"`
	ClusterName string `json:"clusterName,omitempty"`
	Endpoint    string `json:"endpoint,omitempty"`
	ServiceCIDR string `json:"serviceCidr,omitempty"`
}

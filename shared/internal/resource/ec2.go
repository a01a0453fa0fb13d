package resource

import (
	"strings"
	"time"
)

// Tags that AWS puts on an instance.
const (
	TagLaunchTemplateID      = "aws:ec2launchtemplate:id"
	TagLaunchTemplateVersion = "aws:ec2launchtemplate:version"
	TagAutoScalingGroup      = "aws:autoscaling:groupName"
)

// Tag is an EC2 tag.
type Tag struct {
	Key   string
	Value string
}

// Tags are the tags of one resource.
type Tags []Tag

// Lookup returns the value of a tag.
func (tags Tags) Lookup(key string) (string, bool) {
	for _, tag := range tags {
		if tag.Key == key {
			return tag.Value, true
		}
	}
	return "", false
}

// Instance is an item of DescribeInstances.
type Instance struct {
	InstanceID         string `json:"InstanceId"`
	ImageID            string `json:"ImageId"`
	InstanceType       string
	Architecture       string    `json:",omitempty"`
	Platform           string    `json:",omitempty"` // "windows", or empty
	InstanceLifecycle  string    `json:",omitempty"` // "spot", or empty
	LaunchTime         time.Time `json:",omitzero"`
	State              struct{ Name string }
	StateReason        struct{ Code, Message string } `json:",omitzero"`
	Placement          struct{ AvailabilityZone string }
	VPCID              string `json:"VpcId"`
	SubnetID           string `json:"SubnetId"`
	PrivateDNSName     string `json:"PrivateDnsName"`
	PrivateIPAddress   string `json:"PrivateIpAddress"`
	PublicIPAddress    string `json:"PublicIpAddress,omitempty"`
	IPv6Address        string `json:"Ipv6Address,omitempty"`
	SecurityGroups     []GroupIdentifier
	NetworkInterfaces  []NetworkInterface   `json:",omitempty"`
	IAMInstanceProfile struct{ Arn string } `json:"IamInstanceProfile,omitzero"`
	MetadataOptions    MetadataOptions      `json:",omitzero"`
	Operator           Operator             `json:",omitzero"`
	Tags               Tags
}

// Windows reports whether the instance runs Windows. The API writes the platform in lower case, its model does not.
func (i Instance) Windows() bool { return strings.EqualFold(i.Platform, "windows") }

// AutoMode reports whether EKS itself runs the instance.
func (i Instance) AutoMode() bool {
	return i.Operator.Managed && i.Operator.Principal == "eks.amazonaws.com"
}

// Live reports whether the instance is starting or running.
func (i Instance) Live() bool { return i.State.Name == "pending" || i.State.Name == "running" }

// LaunchTemplate returns the template version that the instance came from, which EC2 records only in tags.
func (i Instance) LaunchTemplate() (id, version string) {
	id, _ = i.Tags.Lookup(TagLaunchTemplateID)
	version, _ = i.Tags.Lookup(TagLaunchTemplateVersion)
	return id, version
}

// MetadataOptions are the IMDS settings of an instance.
type MetadataOptions struct {
	HTTPEndpoint            string `json:"HttpEndpoint"`
	HTTPTokens              string `json:"HttpTokens"`
	HTTPPutResponseHopLimit int    `json:"HttpPutResponseHopLimit"`
}

// Operator names the service that manages an instance, as EKS does in Auto Mode.
type Operator struct {
	Managed   bool
	Principal string
}

// InstanceStatus is an item of DescribeInstanceStatus.
type InstanceStatus struct {
	InstanceID     string `json:"InstanceId"`
	InstanceStatus struct{ Status string }
	SystemStatus   struct{ Status string }
}

// InstanceType is an item of DescribeInstanceTypes.
type InstanceType struct {
	InstanceType  string
	Hypervisor    string `json:",omitempty"`
	BareMetal     bool
	ProcessorInfo struct{ SupportedArchitectures []string }
	MemoryInfo    struct{ SizeInMiB int }
	NetworkInfo   struct {
		MaximumNetworkInterfaces  int
		IPv4AddressesPerInterface int `json:"Ipv4AddressesPerInterface"`
	}
}

// Image is an item of DescribeImages.
type Image struct {
	ImageID      string `json:"ImageId"`
	Name         string
	Description  string `json:",omitempty"`
	OwnerID      string `json:"OwnerId"`
	OwnerAlias   string `json:"ImageOwnerAlias,omitempty"`
	Architecture string
	Platform     string `json:",omitempty"`
	State        string
	CreationDate string
}

// LaunchTemplateReference names a version of a launch template, by ID or by name.
type LaunchTemplateReference struct {
	ID      string `json:"LaunchTemplateId,omitempty"`
	Name    string `json:"LaunchTemplateName,omitempty"`
	Version string `json:",omitempty"`
}

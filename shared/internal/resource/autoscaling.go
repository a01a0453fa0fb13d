package resource

import (
	"strconv"
	"time"
)

// ScalingActivity is an item of DescribeScalingActivities.
type ScalingActivity struct {
	ActivityID           string `json:"ActivityId"`
	AutoScalingGroupName string
	Description          string
	Cause                string
	StatusCode           string
	StatusMessage        string    `json:",omitempty"`
	StartTime            time.Time `json:",omitzero"`
}

// AutoScalingGroup is an item of DescribeAutoScalingGroups.
type AutoScalingGroup struct {
	Name                    string `json:"AutoScalingGroupName"`
	DesiredCapacity         int
	Instances               []GroupInstance
	Tags                    Tags
	WarmPoolConfiguration   *struct{ PoolState string } `json:",omitempty"` // nil without a warm pool
	VPCZoneIdentifier       string                      // subnet IDs, with commas between them
	LaunchConfigurationName string                      `json:",omitempty"`
	LaunchTemplate          LaunchTemplateReference     `json:",omitzero"`
	MixedInstancesPolicy    struct {
		LaunchTemplate struct {
			LaunchTemplateSpecification LaunchTemplateReference
			Overrides                   []LaunchOverride
		}
	} `json:",omitzero"`
}

// Satisfied reports whether the group has in service all the capacity that it wants. Where instance types have
// weights, capacity is counted in those and not in instances.
func (g AutoScalingGroup) Satisfied() bool {
	capacity := 0
	for _, instance := range g.Instances {
		if instance.LifecycleState == "InService" {
			weight, _ := strconv.Atoi(instance.WeightedCapacity)
			capacity += max(weight, 1)
		}
	}
	return capacity >= g.DesiredCapacity
}

// LaunchOverride is one instance type of a mixed policy, with the AMI or template that it has in place of the group's, if any.
type LaunchOverride struct {
	InstanceType                string
	ImageID                     string                  `json:"ImageId,omitempty"`
	LaunchTemplateSpecification LaunchTemplateReference `json:",omitzero"`
}

// GroupInstance is a member of an Auto Scaling group or of its warm pool.
type GroupInstance struct {
	InstanceID       string `json:"InstanceId"`
	LifecycleState   string // such as InService, Pending:Wait or Warmed:Stopped
	WeightedCapacity string `json:",omitempty"` // a number, or empty for 1
}

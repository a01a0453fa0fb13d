package resource

import "testing"

func TestAGroupIsSatisfiedByWeight(t *testing.T) {
	group := AutoScalingGroup{Instances: []GroupInstance{
		{LifecycleState: "InService", WeightedCapacity: "8"}, {LifecycleState: "InService"}, {LifecycleState: "Pending", WeightedCapacity: "8"},
	}}
	for desired, want := range map[int]bool{0: true, 9: true, 10: false} {
		if group.DesiredCapacity = desired; group.Satisfied() != want {
			t.Errorf("wanting %d: got %t", desired, !want)
		}
	}
}

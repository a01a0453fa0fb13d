package collect

import (
	"testing"
	"time"

	"github.com/joinwatch/joinwatch/shared/internal/resource"
)

func TestNodesAreMatchedByProviderIDBeforeName(t *testing.T) {
	launched := time.Date(2026, 1, 2, 3, 0, 0, 0, time.UTC)
	node := func(name, instance string, ready bool, age time.Duration) resource.Node {
		n := resource.Node{Metadata: resource.Metadata{Name: name, CreationTimestamp: launched.Add(-age)}}
		if instance != "" {
			n.Spec.ProviderID = "aws:///eu-west-1a/" + instance
		}
		if ready {
			n.Status.Conditions = []resource.Condition{{Type: "Ready", Status: "True"}}
		}
		return n
	}
	instance := resource.Instance{InstanceID: "i-1", PrivateDNSName: "ip-10-0-0-1.ec2.internal", LaunchTime: launched}
	instance.State.Name = "running"
	for name, test := range map[string]struct {
		listed         []resource.Node
		want, namesake string
	}{
		"any name":             {listed: []resource.Node{node("custom", "i-1", true, 0)}, want: "custom"},
		"a reused address":     {listed: []resource.Node{node("ip-10-0-0-1.ec2.internal", "i-0", true, time.Hour)}, namesake: "i-0"},
		"renamed":              {listed: []resource.Node{node("a", "i-1", false, time.Hour), node("b", "i-1", true, 0), node("c", "i-1", false, time.Hour)}, want: "b"},
		"a renamed namesake":   {listed: []resource.Node{node("b", "i-0", true, 0), node("ip-10-0-0-1", "i-0", false, time.Hour)}, namesake: "i-0"},
		"no provider ID":       {listed: []resource.Node{node("ip-10-0-0-1", "", false, -time.Minute)}, want: "ip-10-0-0-1"},
		"left over, with none": {listed: []resource.Node{node("ip-10-0-0-1", "", false, time.Hour)}},
	} {
		nodes := newNodes()
		for _, listed := range test.listed {
			nodes.add(listed)
		}
		got, _ := nodes.Of(instance)
		if namesake, _ := nodes.namesake(instance); got.Metadata.Name != test.want || namesake.InstanceID() != test.namesake {
			t.Errorf("%s: got %q and the namesake %q", name, got.Metadata.Name, namesake.InstanceID())
		}
	}
}

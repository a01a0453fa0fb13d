package diagnosis

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/joinwatch/joinwatch/shared/internal/evidence"
	"github.com/joinwatch/joinwatch/shared/internal/resource"
)

func TestChanges(t *testing.T) {
	instance := func(id, version string, groups ...string) resource.Source[resource.Instance] {
		i := resource.Instance{InstanceID: id, ImageID: "ami-1", SubnetID: "subnet-1", Tags: resource.Tags{
			{Key: "aws:ec2launchtemplate:id", Value: "lt-1"}, {Key: "aws:ec2launchtemplate:version", Value: version},
		}}
		i.State.Name, i.IAMInstanceProfile.Arn = "running", "arn:aws:iam::444455556666:instance-profile/team/node"
		for _, group := range groups {
			i.SecurityGroups = append(i.SecurityGroups, resource.GroupIdentifier{GroupID: group})
		}
		return resource.Found(i)
	}
	working := instance("i-old", "3", "sg-a", "sg-b")
	terminated := resource.Found(resource.Instance{InstanceID: "i-new", ImageID: "ami-2"})
	hashed := resource.Found(resource.UserData{SHA256: "0123456789abcdef"})

	tests := map[string]struct {
		snapshot resource.Snapshot
		want     *Changes
	}{
		"an unreadable peer is no comparison": {
			resource.Snapshot{Instance: working, Peer: resource.Failed[resource.Instance]("denied", "")}, nil,
		},
		"no working node": {
			resource.Snapshot{Instance: working, Peer: resource.Missing[resource.Instance]()}, &Changes{},
		},
		"the order of groups and unread user data are no change": {
			resource.Snapshot{Instance: instance("i-new", "3", "sg-b", "sg-a"), Peer: working, UserData: hashed},
			&Changes{WorkingInstance: "i-old"},
		},
		"what termination erased is no change": {
			resource.Snapshot{Instance: terminated, Peer: working},
			&Changes{WorkingInstance: "i-old", Differences: []Difference{{"AMI", "ami-1", "ami-2"}}},
		},
		"a new template version": {
			resource.Snapshot{
				Instance: instance("i-new", "4", "sg-b"), UserData: resource.Missing[resource.UserData](),
				Peer: working, PeerUserData: hashed,
			},
			&Changes{WorkingInstance: "i-old", Differences: []Difference{
				{"launch template", "lt-1 version 3", "lt-1 version 4"},
				{"user data", "sha256:0123456789ab", "none"},
				{"security groups", "sg-a, sg-b", "sg-b"},
			}},
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(test.want, changes(&evidence.Evidence{Snapshot: test.snapshot})); diff != "" {
				t.Error(diff)
			}
		})
	}
}

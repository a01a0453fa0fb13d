package collect

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
	"github.com/aws/smithy-go"

	"github.com/joinwatch/joinwatch/shared/internal/cloud"
	"github.com/joinwatch/joinwatch/shared/internal/resource"
)

// These tests give the collectors replies that the real services can give and the scenarios do not.

func apiError(code string) error { return &smithy.GenericAPIError{Code: code} }

func failing(action, code string) func(string) error {
	return func(called string) error {
		if called == action {
			return apiError(code)
		}
		return nil
	}
}

// xenInstance has no live console, no user data and no DNS attributes to tell.
type xenInstance struct{ cloud.EC2 }

func (xenInstance) GetConsoleOutput(_ context.Context, in *ec2.GetConsoleOutputInput, _ ...func(*ec2.Options)) (*ec2.GetConsoleOutputOutput, error) {
	if aws.ToBool(in.Latest) {
		return nil, apiError("UnsupportedOperation")
	}
	return &ec2.GetConsoleOutputOutput{Output: aws.String(base64.StdEncoding.EncodeToString([]byte("\x00\x00booted \xff\n")))}, nil
}

func (xenInstance) DescribeInstanceAttribute(context.Context, *ec2.DescribeInstanceAttributeInput, ...func(*ec2.Options)) (*ec2.DescribeInstanceAttributeOutput, error) {
	return &ec2.DescribeInstanceAttributeOutput{}, nil
}

func (xenInstance) DescribeVpcAttribute(context.Context, *ec2.DescribeVpcAttributeInput, ...func(*ec2.Options)) (*ec2.DescribeVpcAttributeOutput, error) {
	return &ec2.DescribeVpcAttributeOutput{}, nil
}

func TestEmptyAndUnsupportedReplies(t *testing.T) {
	r := newRig(t, "", 3*time.Minute)
	r.Account.EC2 = xenInstance{r.Account.EC2}
	instance, pass := r.requests(true)[0].Instance, r.pass()
	if console := pass.console(t.Context(), instance); console.Value != "booted ?\n" {
		t.Errorf("console: %+v", console)
	}
	if _, err := pass.vpcDNS(t.Context(), instance.VPCID); err == nil {
		t.Error("DNS attributes that were left out count as off")
	}
	if data := pass.userData(t.Context(), instance, true); data.Presence != resource.Present || len(data.Value.Bootstraps) > 0 {
		t.Errorf("a running instance without user data: %+v", data)
	}

	instance.State.Name = "terminated"
	if data := pass.userData(t.Context(), instance, true); data.Value.ClusterName.Value != "prod" {
		t.Errorf("a terminated instance does not get its template's user data: %+v", data)
	}
	instance.Tags, instance.InstanceID = nil, "i-0other"
	if data := pass.userData(t.Context(), instance, true); data.Presence != resource.Unreadable {
		t.Errorf("a terminated instance without a template: %+v", data)
	}
}

// scopedSimulator has a policy that names its resources, and refuses to simulate several actions at once.
type scopedSimulator struct{ cloud.IAM }

func (scopedSimulator) SimulatePrincipalPolicy(_ context.Context, in *iam.SimulatePrincipalPolicyInput, _ ...func(*iam.Options)) (*iam.SimulatePrincipalPolicyOutput, error) {
	if len(in.ActionNames) > 1 || aws.ToString(in.ContextEntries[0].ContextKeyName) != "aws:RequestedRegion" {
		return nil, apiError("InvalidInput")
	}
	result := iamtypes.EvaluationResult{EvalActionName: &in.ActionNames[0], EvalDecision: "implicitDeny"}
	for _, target := range in.ResourceArns {
		specific := iamtypes.ResourceSpecificResult{EvalResourceDecision: "implicitDeny"}
		if target == "arn:aws:ecr:us-east-1:602401143452:repository/amazon-k8s-cni" {
			specific.EvalResourceDecision = "allowed"
		} else if strings.Contains(target, ":network-interface/") {
			specific.MissingContextValues = []string{"ec2:Vpc"}
		}
		result.ResourceSpecificResults = append(result.ResourceSpecificResults, specific)
	}
	return &iam.SimulatePrincipalPolicyOutput{EvaluationResults: []iamtypes.EvaluationResult{result}}, nil
}

func TestAScopedPolicyIsNotTakenForADenial(t *testing.T) {
	r := newRig(t, "", 0)
	r.Account.IAM = scopedSimulator{r.Account.IAM}
	simulation, err := r.pass().simulate(t.Context(), "role", []string{"ecr:BatchGetImage", "ec2:CreateNetworkInterface", "ec2:DescribeInstances"})
	var got []string
	for _, result := range simulation.EvaluationResults {
		got = append(got, result.EvalDecision+strings.Join(result.MissingContextValues, ","))
	}
	if want := []string{"allowed", "implicitDenyec2:Vpc", "implicitDeny"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestPoliciesAreReadEncodedOrNot(t *testing.T) {
	for field, want := range map[string]string{
		`"%7B%22a%22%3A%20%22b+c%22%7D"`: `{"a": "b+c"}`,
		`"{\"a\": \"100%\"}"`:            `{"a": "100%"}`,
		`"%7B"`:                          "",
		`null`:                           "",
	} {
		if got := decodePolicy(json.RawMessage(field)); string(got) != want {
			t.Errorf("%s: got %s", field, got)
		}
	}
}

func TestARoleOfAnotherAccountIsNotCalledMissing(t *testing.T) {
	role := optional(newRig(t, "", 0).pass().role(t.Context(), "arn:aws:iam::999988887777:role/elsewhere"))
	if role.Presence != resource.Unreadable {
		t.Errorf("got %+v", role)
	}
}

type sharedVPC struct{ cloud.EC2 }

func (sharedVPC) DescribeVpcs(context.Context, *ec2.DescribeVpcsInput, ...func(*ec2.Options)) (*ec2.DescribeVpcsOutput, error) {
	return &ec2.DescribeVpcsOutput{Vpcs: []ec2types.Vpc{{OwnerId: aws.String("999988887777")}}}, nil
}

func TestASharedVPCProvesNoGatewayOrEndpointMissing(t *testing.T) {
	r := newRig(t, "", 3*time.Minute)
	r.Account.EC2 = sharedVPC{r.Account.EC2}
	s := r.bundle().Snapshot
	if s.NATGateways.Presence != resource.Partial || s.VPCEndpoints.Presence != resource.Partial {
		t.Errorf("gateways %s, endpoints %s", s.NATGateways.Presence, s.VPCEndpoints.Presence)
	}
}

// emptyFirstPage answers with no activity and a token before it answers in earnest.
type emptyFirstPage struct{ cloud.AutoScaling }

func (e emptyFirstPage) DescribeScalingActivities(ctx context.Context, in *autoscaling.DescribeScalingActivitiesInput, _ ...func(*autoscaling.Options)) (*autoscaling.DescribeScalingActivitiesOutput, error) {
	if in.NextToken == nil {
		return &autoscaling.DescribeScalingActivitiesOutput{NextToken: aws.String("more")}, nil
	}
	return e.AutoScaling.DescribeScalingActivities(ctx, &autoscaling.DescribeScalingActivitiesInput{AutoScalingGroupName: in.AutoScalingGroupName})
}

func TestActivitiesAreReadPastAnEmptyPage(t *testing.T) {
	r := newRig(t, "", 3*time.Minute)
	r.Account.AutoScaling = emptyFirstPage{r.Account.AutoScaling}
	if activities := r.bundle().Snapshot.ScalingActivities; len(activities.Value) == 0 {
		t.Errorf("got %+v", activities)
	}
}

// withoutGroups is an account whose Auto Scaling groups were never made.
type withoutGroups struct{ cloud.AutoScaling }

func (withoutGroups) DescribeAutoScalingGroups(context.Context, *autoscaling.DescribeAutoScalingGroupsInput, ...func(*autoscaling.Options)) (*autoscaling.DescribeAutoScalingGroupsOutput, error) {
	return &autoscaling.DescribeAutoScalingGroupsOutput{}, nil
}

func TestANodegroupWithoutItsAutoScalingGroupIsPlannedFromItsSettings(t *testing.T) {
	r := newRig(t, "", 0)
	r.Account.AutoScaling = withoutGroups{r.Account.AutoScaling}
	bundles, err := r.pass().Preflight(t.Context(), Launcher{Nodegroup: "general"})
	if err != nil || len(bundles) != 3 {
		t.Fatalf("%d bundles: %v", len(bundles), err)
	}
	s := bundles[0][0].Snapshot
	if s.NodeRole.Value.RoleName != "payments-node" || s.AccessEntry.Presence != resource.Present || s.CNIPermissions.Presence != resource.Present ||
		s.Instance.Value.SecurityGroups[0].GroupID != s.Cluster.Value.VPCConfig.ClusterSecurityGroupID || bundles[0][0].Subject.Group != "general" {
		t.Errorf("got %+v with the role %+v", s.Instance.Value, s.NodeRole)
	}
}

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

package cloud

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/joinwatch/joinwatch/internal/deployment"
	"github.com/joinwatch/joinwatch/shared/internal/resource"
)

// autoScalingBatch is both the limit on names in a request and the largest page of a warm pool.
const autoScalingBatch = 50

// Groups describes Auto Scaling groups in batches. It omits those that do not exist.
func (a Account) Groups(ctx context.Context, names []string) ([]resource.AutoScalingGroup, error) {
	var all []resource.AutoScalingGroup
	// No names make no call: an empty list would select every group in the account.
	for batch := range slices.Chunk(slices.Compact(slices.Sorted(slices.Values(names))), autoScalingBatch) {
		groups, err := a.listGroups(ctx, autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: batch})
		if err != nil {
			return nil, err
		}
		all = append(all, groups...)
	}
	return all, nil
}

// ClusterGroups lists the Auto Scaling groups of a cluster, those without an instance included.
func (a Account) ClusterGroups(ctx context.Context, cluster string) ([]resource.AutoScalingGroup, error) {
	groups, err := a.listGroups(ctx, autoscaling.DescribeAutoScalingGroupsInput{
		Filters: []types.Filter{{Name: aws.String("tag-key"), Values: []string{deployment.ClusterTagPrefix + cluster}}},
	})
	return slices.DeleteFunc(groups, func(group resource.AutoScalingGroup) bool {
		m, _ := GroupMembership(group)
		return m.Cluster != cluster
	}), err
}

func (a Account) listGroups(ctx context.Context, input autoscaling.DescribeAutoScalingGroupsInput) ([]resource.AutoScalingGroup, error) {
	const action = "autoscaling:DescribeAutoScalingGroups"
	return List[resource.AutoScalingGroup](ctx, action, func(token *string) ([]types.AutoScalingGroup, *string, error) {
		input.NextToken = token
		out, err := a.AutoScaling.DescribeAutoScalingGroups(ctx, &input)
		if err != nil {
			return nil, nil, err
		}
		return out.AutoScalingGroups, out.NextToken, nil
	})
}

// WarmPool lists the instances in a group's warm pool, which the group's own list leaves out.
func (a Account) WarmPool(ctx context.Context, group string) ([]resource.GroupInstance, error) {
	return List[resource.GroupInstance](ctx, "autoscaling:DescribeWarmPool", func(token *string) ([]types.Instance, *string, error) {
		out, err := a.AutoScaling.DescribeWarmPool(ctx, &autoscaling.DescribeWarmPoolInput{
			AutoScalingGroupName: &group, MaxRecords: aws.Int32(autoScalingBatch), NextToken: token,
		})
		if err != nil {
			return nil, nil, err
		}
		return out.Instances, out.NextToken, nil
	})
}

package collect

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/aws-sdk-go-v2/service/ssm/types"

	"github.com/joinwatch/joinwatch/shared/internal/cloud"
	"github.com/joinwatch/joinwatch/shared/internal/resource"
)

// agentPageSize is the largest page of DescribeInstanceInformation.
const agentPageSize = 50

// agent is what Systems Manager knows of an instance's SSM agent.
type agent struct {
	InstanceID   string `json:"InstanceId"`
	PingStatus   string
	PlatformName string
}

func (a agent) online() bool       { return a.PingStatus == string(types.PingStatusOnline) }
func (a agent) bottlerocket() bool { return strings.Contains(a.PlatformName, "Bottlerocket") }

// agents returns the agents that have registered, by instance ID.
func (p *Pass) agents(ctx context.Context, ids []string) (map[string]agent, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	byInstance := map[string]agent{}
	for batch := range slices.Chunk(ids, agentPageSize) {
		agents, err := cloud.List[agent](ctx, "ssm:DescribeInstanceInformation", func(token *string) ([]types.InstanceInformation, *string, error) {
			out, err := p.account.SSM.DescribeInstanceInformation(ctx, &ssm.DescribeInstanceInformationInput{
				Filters:    []types.InstanceInformationStringFilter{{Key: aws.String("InstanceIds"), Values: batch}},
				MaxResults: aws.Int32(agentPageSize),
				NextToken:  token,
			})
			if err != nil {
				return nil, nil, err
			}
			return out.InstanceInformationList, out.NextToken, nil
		})
		if err != nil {
			return nil, err
		}
		for _, a := range agents {
			byInstance[a.InstanceID] = a
		}
	}
	return byInstance, nil
}

// Coverage says how many nodes could give their logs.
type Coverage struct {
	// Eligible counts the running instances asked about, less those of Auto Mode and Bottlerocket.
	Online, Eligible int
}

// SSMCoverage asks about the newest instances, at most 50, since they are most like the next to fail. It makes one call.
func (p *Pass) SSMCoverage(ctx context.Context, instances []resource.Instance) (Coverage, error) {
	running := filter(instances, func(i resource.Instance) bool { return i.State.Name == "running" && !i.AutoMode() })
	slices.SortStableFunc(running, func(a, b resource.Instance) int { return b.LaunchTime.Compare(a.LaunchTime) })
	var ids []string
	for _, instance := range running[:min(len(running), agentPageSize)] {
		ids = append(ids, instance.InstanceID)
	}
	agents, err := p.agents(ctx, ids)
	if err != nil {
		return Coverage{}, err
	}
	var coverage Coverage
	for _, id := range ids {
		if agents[id].bottlerocket() {
			continue
		}
		coverage.Eligible++
		if agents[id].online() {
			coverage.Online++
		}
	}
	return coverage, nil
}

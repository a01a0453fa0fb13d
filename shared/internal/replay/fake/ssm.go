package fake

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/aws-sdk-go-v2/service/ssm/types"

	"github.com/joinwatch/joinwatch/internal/nodelogs"
)

// How Run Command behaves.
const (
	commandVisibleAfter = 500 * time.Millisecond
	commandTakes        = 4 * time.Second
	mostTargets         = 50
	mostOutput          = 24_000
)

type ssmAPI struct{ *Account }

type command struct {
	sent    time.Time
	targets []string
}

func (a *Account) online(id string, now time.Time) *run {
	if r := a.byID[id].describable(now); r != nil && r.reached(r.boot.SSM, now) && now.Before(r.end) {
		return r
	}
	return nil
}

func (a ssmAPI) DescribeInstanceInformation(ctx context.Context, in *ssm.DescribeInstanceInformationInput, _ ...func(*ssm.Options)) (*ssm.DescribeInstanceInformationOutput, error) {
	v, err := a.call(ctx, "ssm:DescribeInstanceInformation")
	if err != nil {
		return nil, err
	}
	runs := slices.DeleteFunc(a.describableRuns(v.now), func(r *run) bool { return a.online(r.Instance, v.now) == nil })
	for _, filter := range in.Filters {
		if aws.ToString(filter.Key) != "InstanceIds" || len(filter.Values) == 0 || len(filter.Values) > 100 {
			return nil, &types.InvalidFilterKey{}
		}
		runs = slices.DeleteFunc(runs, func(r *run) bool { return !slices.Contains(filter.Values, r.Instance) })
	}
	runs, next, err := page(v, runs, in.NextToken, in.MaxResults, agentPages)
	return reply(&ssm.DescribeInstanceInformationOutput{NextToken: next, InstanceInformationList: each(runs, func(r *run) types.InstanceInformation {
		platform := types.PlatformTypeLinux
		if r.windows() {
			platform = types.PlatformTypeWindows
		}
		return types.InstanceInformation{InstanceId: &r.Instance, PingStatus: types.PingStatusOnline, PlatformType: platform, PlatformName: &r.boot.OSImage}
	})}, err)
}

func (a ssmAPI) SendCommand(ctx context.Context, in *ssm.SendCommandInput, _ ...func(*ssm.Options)) (*ssm.SendCommandOutput, error) {
	v, err := a.call(ctx, "ssm:SendCommand")
	switch {
	case err != nil:
		return nil, err
	case aws.ToString(in.DocumentName) == "":
		return nil, &types.InvalidDocument{}
	case len(in.InstanceIds) == 0 || len(in.InstanceIds) > mostTargets:
		return nil, apiError("ValidationException", "instanceIds must have from 1 to %d members", mostTargets)
	case in.TimeoutSeconds != nil && *in.TimeoutSeconds < 30 || len(aws.ToString(in.Comment)) > 100:
		return nil, apiError("ValidationException", "timeoutSeconds must be at least 30, and comment at most 100 characters")
	case slices.ContainsFunc(in.InstanceIds, func(id string) bool { return a.online(id, v.now) == nil }):
		return nil, &types.InvalidInstanceId{Message: aws.String("Instances not in a valid state for account " + v.ID)}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	id := uuid("command" + strconv.Itoa(len(a.commands)))
	a.commands[id] = command{sent: v.now, targets: slices.Clone(in.InstanceIds)}
	return &ssm.SendCommandOutput{Command: &types.Command{CommandId: &id, Status: types.CommandStatusPending}}, nil
}

func (a ssmAPI) GetCommandInvocation(ctx context.Context, in *ssm.GetCommandInvocationInput, _ ...func(*ssm.Options)) (*ssm.GetCommandInvocationOutput, error) {
	v, err := a.call(ctx, "ssm:GetCommandInvocation")
	if err != nil {
		return nil, err
	}
	a.mu.Lock()
	sent := a.commands[aws.ToString(in.CommandId)]
	a.mu.Unlock()
	id, step := aws.ToString(in.InstanceId), aws.ToString(in.PluginName)
	if !slices.Contains(sent.targets, id) || v.now.Sub(sent.sent) < commandVisibleAfter {
		return nil, &types.InvocationDoesNotExist{}
	}
	if step != nodelogs.LinuxStep && step != nodelogs.WindowsStep {
		return nil, &types.InvalidPluginName{}
	}
	finished := sent.sent.Add(commandTakes)
	status, code, output := types.CommandInvocationStatusSuccess, int32(0), ""
	switch r := a.online(id, finished); {
	case v.now.Before(finished):
		status, code = types.CommandInvocationStatusInProgress, -1
	case r == nil:
		status, code = types.CommandInvocationStatusFailed, -1
	case r.windows() != (step == nodelogs.WindowsStep):
		output = "Step execution skipped due to unsatisfied preconditions"
	default:
		output = a.documentOutput(r, r.age(finished))
	}
	return &ssm.GetCommandInvocationOutput{
		CommandId: in.CommandId, InstanceId: in.InstanceId, PluginName: in.PluginName,
		Status: status, StatusDetails: aws.String(string(status)), ResponseCode: code, StandardOutputContent: &output,
	}, nil
}

// documentOutput stands in for joinwatch's document. Where the real scripts
// rank the lines of a long log, this keeps both ends.
func (a *Account) documentOutput(r *run, age time.Duration) string {
	const keptAtEachEnd = 60
	logs := listed(r.boot.Logs, func(scripts []string, name string) nodelogs.Log {
		lines := a.story.Printed(scripts, &r.boot.Milestones, age)
		if len(lines) == 0 {
			return nodelogs.Log{Name: name, State: nodelogs.Absent}
		}
		var text strings.Builder
		for i, line := range lines {
			if i < keptAtEachEnd || i >= len(lines)-keptAtEachEnd {
				text.WriteString(r.fill(line))
			} else if i == keptAtEachEnd {
				fmt.Fprintf(&text, "-- %d lines left out --\n", len(lines)-2*keptAtEachEnd)
			}
		}
		return nodelogs.Log{Name: name, State: nodelogs.Present, Text: text.String()}
	})
	output := nodelogs.Encode(logs)
	if len(output) > mostOutput {
		return output[:mostOutput] + "--output truncated--"
	}
	return output
}

package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/joinwatch/joinwatch/shared/internal/replay"
	"github.com/joinwatch/joinwatch/shared/internal/replay/fake"
	"github.com/joinwatch/joinwatch/shared/internal/replay/scenario"
)

const quietMethod = `Batch: all calls in the ten minutes after 100 healthy Linux nodes launch within 30 s, the ticks' included.
Idle: all calls in one hour for 200 clusters of 10 nodes.`

const (
	batchSize    = 100
	idleClusters = 200
)

func printQuiet(ctx context.Context, w io.Writer) error {
	batch, err := batchCalls(ctx)
	if err != nil {
		return err
	}
	idle, err := idleCalls(ctx, time.Hour)
	if err != nil {
		return err
	}
	perNode, perSecond := float64(batch.Total("ec2:"))/batchSize, float64(idle.Total("ec2:"))/time.Hour.Seconds()
	fmt.Fprintln(w, "case\tfigure\tlimit\ttarget")
	fmt.Fprintf(w, "batch: EC2 calls a node\t%.2f\tunder 1\t%s\n", perNode, verdict(perNode < 1))
	fmt.Fprintf(w, "batch: SSM commands\t%d\t0\t%s\n", batch["ssm:SendCommand"], verdict(batch["ssm:SendCommand"] == 0))
	fmt.Fprintf(w, "idle: EC2 calls a second\t%.2f\tunder 1\t%s\n", perSecond, verdict(perSecond < 1))
	fmt.Fprintf(w, "idle: EKS calls a second\t%.2f\t\t\n", float64(idle.Total("eks:"))/time.Hour.Seconds())
	return nil
}

func batchCalls(ctx context.Context) (fake.Calls, error) {
	story, err := scenario.Open("healthy")
	if err != nil {
		return nil, err
	}
	launch := story.Launches["new"]
	launch.Count, launch.Over.Duration = batchSize, 30*time.Second
	story.Launches["new"] = launch
	return quietCalls(ctx, story, 10*time.Minute)
}

func idleCalls(ctx context.Context, period time.Duration) (fake.Calls, error) {
	story, err := fleet{clusters: idleClusters, nodesEach: 10}.scenario(period)
	if err != nil {
		return nil, err
	}
	return quietCalls(ctx, story, period)
}

// quietCalls counts from the start of a scenario, which must raise no alert.
func quietCalls(ctx context.Context, story *scenario.Scenario, period time.Duration) (fake.Calls, error) {
	run, err := replay.New(story, nil)
	if err != nil {
		return nil, err
	}
	if err := run.RunUntil(ctx, 0); err != nil {
		return nil, err
	}
	run.Account.TakeCalls()
	if err := run.RunUntil(ctx, period); err != nil {
		return nil, err
	}
	return run.Account.TakeCalls(), requireSilence(run)
}

func requireSilence(run *replay.Replay) error {
	if sent := run.Notifications(); len(sent) > 0 {
		return fmt.Errorf("a healthy account raised an alert: %s", sent[0].Title())
	}
	return nil
}

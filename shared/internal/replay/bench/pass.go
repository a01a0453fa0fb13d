package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	runtimemetrics "runtime/metrics"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/joinwatch/joinwatch/internal/deployment"
	"github.com/joinwatch/joinwatch/shared/internal/replay"
	"github.com/joinwatch/joinwatch/shared/internal/replay/fake"
	"github.com/joinwatch/joinwatch/shared/internal/replay/scenario"
)

const passMethod = `The pass of check that opens the incident for the fault of cni-iam, in a cluster where two nodes in five fail.
Each AWS and Kubernetes call takes 50 ms of real time, and each Node and Pod is padded by 8 KB. Time is the real time
plus the virtual wait for Run Command; memory is the peak growth of the heap, garbage included. Both include the
simulated servers, which run in the same process; the store is in memory and takes no time.
Target at 2,000: 20 s, 200 MB, 10 SSM commands, 100 AWS reads.`

const (
	callLatency = 50 * time.Millisecond
	objectSize  = 8 << 10
)

type passFigures struct {
	nodes     int
	took      time.Duration
	heapBytes uint64
	calls     fake.Calls
}

func (f passFigures) commands() int   { return f.calls["ssm:SendCommand"] }
func (f passFigures) kubernetes() int { return f.calls.Total("kubernetes:") }
func (f passFigures) awsReads() int   { return f.calls.Total("") - f.kubernetes() - f.commands() }

func printPasses(ctx context.Context, w io.Writer) error {
	fmt.Fprintln(w, "failing\tnodes\ttime\tmemory\tAWS reads\tSSM commands\tKubernetes reads\ttarget")
	for _, failing := range []int{20, 200, 2000} {
		f, err := measurePass(ctx, failing, func(account *fake.Account) {
			account.Latency = callLatency
			account.PadObjects(objectSize)
		})
		if err != nil {
			return err
		}
		fmt.Fprintf(w, "%d\t%d\t%.1f s\t%d MB\t%d\t%d\t%d\t%s\n", failing, f.nodes, f.took.Seconds(), f.heapBytes>>20, f.awsReads(), f.commands(), f.kubernetes(),
			verdict(f.took < 20*time.Second && f.heapBytes < 200<<20 && f.commands() <= 10 && f.awsReads() <= 100))
	}
	return nil
}

// measurePass calls prepare just before the pass that it measures.
func measurePass(ctx context.Context, failing int, prepare func(*fake.Account)) (passFigures, error) {
	story, err := scenario.Open("cni-iam")
	if err != nil {
		return passFigures{}, err
	}
	figures := passFigures{nodes: failing * 5 / 2}
	launch := story.Launches["new"]
	launch.Count = failing
	story.Launches["new"] = launch
	story.Launches["existing"] = scenario.Launch{
		At: scenario.Duration{Duration: -24 * time.Hour}, Group: launch.Group, Boot: "linux", Count: figures.nodes - failing,
	}
	run, err := replay.New(story, nil)
	if err != nil {
		return figures, err
	}
	const measuredTick = 140 * time.Second
	run.Dependencies.Around = func(function deployment.Function, _ events.SQSEvent, invoke func() error) error {
		began := run.Clock.Now()
		if function != deployment.Check || began.Sub(story.Start) < measuredTick {
			return invoke()
		}
		prepare(run.Account)
		run.Account.TakeCalls()
		var err error
		figures.took, figures.heapBytes = observe(func() { err = invoke() })
		figures.took += run.Clock.Now().Sub(began)
		figures.calls = run.Account.TakeCalls()
		return err
	}
	if err := run.RunUntil(ctx, measuredTick); err != nil {
		return figures, err
	}
	if sent := run.Notifications(); len(sent) != 1 || sent[0].Incident.Failing != failing || sent[0].At.Sub(story.Start) < measuredTick {
		return figures, errors.New("the pass that was measured did not open an incident for all the failing instances")
	}
	return figures, nil
}

// observe returns how long work takes, and how far the heap grows meanwhile.
func observe(work func()) (took time.Duration, growth uint64) {
	heap := func() uint64 {
		sample := []runtimemetrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
		runtimemetrics.Read(sample)
		return sample[0].Value.Uint64()
	}
	runtime.GC()
	before, began, done := heap(), time.Now(), make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	ticker := time.NewTicker(2 * time.Millisecond)
	defer ticker.Stop()
	for peak := before; ; {
		select {
		case <-ticker.C:
			peak = max(peak, heap())
		case <-done:
			return time.Since(began), max(peak, heap()) - before
		}
	}
}

package metrics

import (
	"strings"
	"testing"
	"time"

	"github.com/joinwatch/joinwatch/internal/deployment"
)

func TestFlushWritesEmbeddedMetrics(t *testing.T) {
	var out strings.Builder
	r := NewRecorder(&out, "payments")
	r.Count(deployment.CompletedPasses, 1)
	r.Count(deployment.JoinFailures, 0)
	r.Duration(deployment.TimeToReady, 41600*time.Millisecond)
	r.Duration(deployment.TimeToReady, -time.Second)
	for range 2 {
		if err := r.Flush(time.UnixMilli(1773111720000)); err != nil {
			t.Fatal(err)
		}
	}
	const want = `{"CompletedPasses":[1],"Deployment":"payments","TimeToReady":[42,0],"_aws":{"Timestamp":1773111720000,` +
		`"CloudWatchMetrics":[{"Namespace":"joinwatch","Dimensions":[["Deployment"]],` +
		`"Metrics":[{"Name":"CompletedPasses","Unit":"Count"},{"Name":"TimeToReady","Unit":"Seconds"}]}]}}` + "\n"
	if out.String() != want {
		t.Errorf("got  %swant %s", out.String(), want)
	}
}

func TestAnEventHoldsAHundredValuesAtMost(t *testing.T) {
	var out strings.Builder
	r := NewRecorder(&out, "")
	for range 201 {
		r.Duration(deployment.TimeToReady, 88*time.Second)
	}
	if err := r.Flush(time.UnixMilli(1)); err != nil {
		t.Fatal(err)
	}
	lines := strings.Fields(out.String())
	if len(lines) != 3 || strings.Count(lines[0], "88") != 100 || strings.Count(lines[2], "88") != 1 {
		t.Errorf("got %s", out.String())
	}
}

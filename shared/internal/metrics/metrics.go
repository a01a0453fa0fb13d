// Package metrics writes measurements in CloudWatch's embedded metric format.
package metrics

import (
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/joinwatch/joinwatch/internal/deployment"
)

// maxValues is the most values that the format allows one metric in one log event.
const maxValues = 100

// Recorder gathers measurements until they are flushed. A nil Recorder discards them.
type Recorder struct {
	out        io.Writer
	deployment string

	mu     sync.Mutex
	series map[deployment.Metric]series
}

type series struct {
	unit   string
	values []float64
}

// NewRecorder returns a Recorder that writes to out, which in Lambda is standard output.
func NewRecorder(out io.Writer, deploymentName string) *Recorder {
	return &Recorder{
		out:        out,
		deployment: cmp.Or(deploymentName, deployment.MetricNamespace),
		series:     map[deployment.Metric]series{},
	}
}

// Count records n occurrences. None is not recorded, since a metric costs nothing while it has no value.
func (r *Recorder) Count(metric deployment.Metric, n int) {
	if r == nil || n <= 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	total := float64(n)
	for _, earlier := range r.series[metric].values {
		total += earlier
	}
	r.series[metric] = series{unit: "Count", values: []float64{total}}
}

// Duration records a length of time, in seconds.
func (r *Recorder) Duration(metric deployment.Metric, d time.Duration) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.series[metric] = series{unit: "Seconds", values: append(r.series[metric].values, max(d, 0).Round(time.Second).Seconds())}
}

type metadata struct {
	Timestamp         int64
	CloudWatchMetrics []directive
}

type directive struct {
	Namespace  string
	Dimensions [][]string
	Metrics    []definition
}

type definition struct {
	Name deployment.Metric
	Unit string
}

// Flush writes what was recorded as lines of JSON, and forgets it.
func (r *Recorder) Flush(now time.Time) error {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for len(r.series) > 0 {
		if err := json.NewEncoder(r.out).Encode(r.takeEventLocked(now)); err != nil {
			return err
		}
	}
	return nil
}

func (r *Recorder) takeEventLocked(now time.Time) map[string]any {
	event := map[string]any{deployment.MetricDimension: r.deployment}
	var definitions []definition
	for _, metric := range slices.Sorted(maps.Keys(r.series)) {
		s := r.series[metric]
		n := min(len(s.values), maxValues)
		definitions = append(definitions, definition{Name: metric, Unit: s.unit})
		event[string(metric)] = s.values[:n]
		if n == len(s.values) {
			delete(r.series, metric)
		} else {
			r.series[metric] = series{unit: s.unit, values: s.values[n:]}
		}
	}
	event["_aws"] = metadata{
		Timestamp: now.UnixMilli(),
		CloudWatchMetrics: []directive{{
			Namespace:  deployment.MetricNamespace,
			Dimensions: [][]string{{deployment.MetricDimension}},
			Metrics:    definitions,
		}},
	}
	return event
}

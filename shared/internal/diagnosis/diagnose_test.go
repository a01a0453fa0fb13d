package diagnosis

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/joinwatch/joinwatch/shared/internal/evidence"
	"github.com/joinwatch/joinwatch/shared/internal/resource"
	"github.com/joinwatch/joinwatch/shared/internal/rules"
)

const (
	registered  = "Successfully registered node"
	becameReady = "Fast updating node status as it just became ready"
)

// toyCatalogue has one rule for each way in which findings relate. The real rules have fixtures of their own.
func toyCatalogue() []*rules.Rule {
	says := func(phrase string, confidence rules.Confidence) []rules.Sign {
		return []rules.Sign{{Any: []string{phrase}, Confidence: confidence}}
	}
	setting := func(tag string, confidence rules.Confidence) func(*evidence.Evidence) []rules.Finding {
		return func(e *evidence.Evidence) []rules.Finding {
			if _, set := e.Instance.Value.Tags.Lookup(tag); !set {
				return nil
			}
			return []rules.Finding{{Confidence: confidence, Proof: []rules.Quotation{{Text: tag}}}}
		}
	}
	return []*rules.Rule{
		{ID: "script", Stage: rules.Boot, Signs: says("script failed", rules.Possible)},
		{ID: "hunch", Stage: rules.Boot, Inspect: setting("odd", rules.Possible)},
		{ID: "route", Stage: rules.Network, Inspect: setting("no route", rules.Likely), Refines: []rules.ID{"pull"}},
		{ID: "timeout", Stage: rules.Network, Signs: says("timed out", rules.Likely)},
		{ID: "mapping", Stage: rules.Auth, Inspect: setting("unmapped", rules.Likely), Refines: []rules.ID{"rejected"}},
		{ID: "rejected", Stage: rules.Auth, Signs: says("rejected", rules.Confirmed)},
		{ID: "crash", Stage: rules.Runtime, Signs: says("crashed", rules.Confirmed)},
		{ID: "disk", Stage: rules.Runtime, Signs: says("disk full", rules.Confirmed), Explains: []rules.ID{"crash"}, AfterReady: true, ClearedBy: []string{"disk freed"}},
		{ID: "pull", Stage: rules.Runtime, Signs: says("pull failed", rules.Confirmed)},
		{ID: "port", Stage: rules.Ready, Inspect: setting("port closed", rules.Likely), AfterReady: true},
	}
}

func TestRootCause(t *testing.T) {
	var ready resource.Node
	ready.Status.Conditions = []resource.Condition{{Type: "Ready", Status: "True"}}
	var silent resource.Node
	silent.Status.Conditions = []resource.Condition{{Type: "Ready", Status: "Unknown"}}
	tests := []struct {
		name string
		log  []string
		tags []string
		node resource.Source[resource.Node]
		want string
	}{
		{name: "the earliest stage wins, not the earliest line", log: []string{"crashed", "rejected"}, want: "rejected confirmed"},
		{name: "later success cancels", log: []string{"rejected", registered}},
		{name: "earlier success does not", log: []string{registered, becameReady, "rejected"}, want: "rejected confirmed"},
		{name: "success cancels only the stages below it", log: []string{"crashed", registered}, want: "crash confirmed"},
		{name: "some faults outlast readiness", log: []string{"disk full", becameReady}, want: "disk confirmed"},
		{name: "until their own sign of recovery", log: []string{"disk full", "disk freed"}},
		{name: "what another finding explains is not the cause", log: []string{"crashed", "disk full"}, want: "disk confirmed"},
		{name: "configuration alone is likely", tags: []string{"unmapped"}, want: "mapping likely"},
		{name: "behaviour confirms it", log: []string{"rejected"}, tags: []string{"unmapped"}, want: "mapping confirmed"},
		{name: "progress disproves it", log: []string{registered}, tags: []string{"no route"}},
		{name: "unless it accounts for a later failure", log: []string{registered, "pull failed"}, tags: []string{"no route"}, want: "route confirmed"},
		{name: "a possible cause yields to a surer one", log: []string{"script failed", "crashed"}, want: "crash confirmed"},
		{name: "and stands when alone", log: []string{"script failed"}, want: "script possible"},
		{name: "but never on configuration alone", tags: []string{"odd"}},
		{name: "the surer reading of one message wins", log: []string{"pull failed: timed out"}, want: "pull confirmed"},
		{name: "a working node cancels the log", log: []string{"rejected", "crashed"}, node: resource.Found(ready)},
		{name: "and is not failed by configuration", tags: []string{"port closed"}, node: resource.Found(ready)},
		{name: "a fault further up does not explain a missing Node", tags: []string{"port closed"}, node: resource.Missing[resource.Node]()},
		{name: "a silent Node's past disproves nothing", log: []string{registered}, tags: []string{"unmapped"}, node: resource.Found(silent), want: "mapping likely"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			e := logOf(test.log...)
			for _, tag := range test.tags {
				e.Instance.Value.Tags = append(e.Instance.Value.Tags, resource.Tag{Key: tag})
			}
			if e.Node = test.node; test.node.Presence != resource.NotRead {
				e.Subject.Kind = resource.SubjectInstance
			}
			got := ""
			if cause := weigh(e, toyCatalogue()).rootCause(); cause != nil {
				got = string(cause.rule.ID) + " " + string(cause.Confidence)
			}
			if got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestReportFilesSymptomsUnderTheCauseAndSurvivesJSON(t *testing.T) {
	report := Diagnose(logOf(registered, "cni plugin not initialized", "Failed to call ec2:DescribeNetworkInterfaces: UnauthorizedOperation"))

	if report.Cause == nil || len(report.Consequences) != 1 || report.Consequences[0].ID != "cni-not-initialized" {
		t.Fatalf("want a cause that explains the CNI message, got %+v", report)
	}
	var kinds []MomentKind
	for _, moment := range report.Timeline {
		kinds = append(kinds, moment.Kind)
	}
	if want := []MomentKind{Progress, Symptom, Proof}; !slices.Equal(kinds, want) {
		t.Errorf("timeline is %v, want %v", kinds, want)
	}
	encoded, err := json.Marshal(report)
	if err != nil {
		t.Fatal(err)
	}
	var decoded Report
	if err := json.Unmarshal(encoded, &decoded); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(report, decoded); diff != "" || strings.Contains(string(encoded), "null") {
		t.Errorf("the report changed in JSON, or has a null list:\n%s\n%s", diff, encoded)
	}
}

func TestLongProofKeepsBothEnds(t *testing.T) {
	report := Diagnose(logOf("Failed to call ec2:DescribeNetworkInterfaces " + strings.Repeat("é", 50_000) + " UnauthorizedOperation"))

	text := report.Cause.Evidence[0].Text
	if len(text) > 1000 || !strings.HasPrefix(text, "Failed to call") || !strings.HasSuffix(text, "UnauthorizedOperation") || strings.ToValidUTF8(text, "") != text {
		t.Errorf("bad quotation of %d bytes: %.1000s", len(text), text)
	}
}

// logOf makes one log with a message a second.
func logOf(messages ...string) *evidence.Evidence {
	var e evidence.Evidence
	start := time.Date(2026, 3, 2, 3, 0, 0, 0, time.UTC)
	for i, message := range messages {
		e.Records = append(e.Records, evidence.Record{Source: "node.log", Line: i + 1, Time: start.Add(time.Duration(i) * time.Second), Text: message})
	}
	return &e
}

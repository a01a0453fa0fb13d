package cli

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"github.com/joinwatch/joinwatch/shared/internal/collect"
	"github.com/joinwatch/joinwatch/shared/internal/replay/fake"
	"github.com/joinwatch/joinwatch/shared/internal/replay/scenario"
)

// watchScenario watches a scenario's account from its start, and presses Ctrl-C after eight minutes.
func watchScenario(t *testing.T, document, configuration string, stdout io.Writer, args ...string) (stderr string, err error) {
	t.Helper()
	story, err := scenario.Load(fstest.MapFS{"scenario.yaml": {Data: []byte(document)}})
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("JOINWATCH_CONFIG_FILE", "")
	t.Setenv("JOINWATCH_CONFIG", configuration)
	clock := fake.NewClock(story.Start)
	account := fake.New(story, clock.Now)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	account.Intercept = func(action string) error {
		if clock.Now().Sub(story.Start) >= 8*time.Minute && action == "eks:DescribeCluster" {
			interrupt() // In the middle of a pass.
		}
		return ctx.Err()
	}
	var diagnostics strings.Builder
	a := newApp(nil, stdout, &diagnostics)
	a.newCollector = func(context.Context, *app) (collect.Collector, error) {
		return collect.Collector{Account: account.Cloud(), Connect: account.Connect, Now: clock.Now, Sleep: clock.Sleep}, nil
	}
	a.findDeployment = func(context.Context, *app, string) (deployed, error) { return deployed{document: "logs"}, nil }
	root := newRoot(a)
	root.SetArgs(append([]string{"watch"}, args...))
	err = root.ExecuteContext(ctx)
	return diagnostics.String(), err
}

func TestWatchPrintsEachAlertOnceAndStopsCleanly(t *testing.T) {
	var stdout strings.Builder
	stderr, err := watchScenario(t, "extends: cni-iam", "shadow: true", &stdout, "--output", "json")
	if err != nil || strings.Count(stdout.String(), "\n") != 1 || !strings.Contains(stdout.String(), `"causeId":"cni-iam-permission-missing"`) {
		t.Errorf("error %v, stdout:\n%s", err, &stdout)
	}
	if want := "Watching prod in us-east-1, once a minute. Press Ctrl-C to stop.\nStopped\n"; stderr != want {
		t.Errorf("stderr = %q, want %q", stderr, want)
	}
}

func TestWatchSendsOnlyWhenAsked(t *testing.T) {
	var published atomic.Int32
	atEndpoint(t, func(w http.ResponseWriter, _ *http.Request) {
		if published.Add(1) == 1 {
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		_, _ = io.WriteString(w, "<PublishResponse><PublishResult><MessageId>1</MessageId></PublishResult></PublishResponse>")
	})
	const configuration = "destinations: [{name: mail, sns: {topicArn: 'arn:aws:sns:us-east-1:111122223333:mail'}}]"
	for _, test := range []struct {
		args     []string
		requests int32
	}{{nil, 0}, {[]string{"--send"}, 2}} {
		var stdout strings.Builder
		_, err := watchScenario(t, "extends: bottlerocket-console", configuration, &stdout, test.args...)
		if err != nil || published.Load() != test.requests || strings.Count(stdout.String(), "UTC: open") != 1 {
			t.Errorf("watch %v: error %v, %d requests, stdout:\n%s", test.args, err, published.Load(), &stdout)
		}
	}
}

type brokenPipe struct{}

func (brokenPipe) Write([]byte) (int, error) { return 0, io.ErrClosedPipe }

func TestWatchEndsWhenItCannotPrint(t *testing.T) {
	if _, err := watchScenario(t, "extends: bottlerocket-console", "", brokenPipe{}); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("error = %v", err)
	}
}

func TestWatchFailsAtOnceWhenThereIsNoPoint(t *testing.T) {
	tests := []struct{ document, configuration, arg, want string }{
		{"runFor: 1m", "", "--cluster=prdo", `did you mean "prod"?`},
		{"runFor: 1m", "", "--send", "--send needs"},
		{"runFor: 1m", "watch: {names: [staging]}", "--no-ssm", "selects none"},
		{"extends: private-vpc", "", "--no-ssm", "there is no cluster in us-east-1"},
		{"account: {denied: ['eks:*']}", "", "--no-ssm", "eks:ListClusters was denied"},
	}
	for _, test := range tests {
		if _, err := watchScenario(t, test.document, test.configuration, io.Discard, test.arg); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%+v: error = %v", test, err)
		}
	}
}

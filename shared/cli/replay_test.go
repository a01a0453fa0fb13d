package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func runReplay(t *testing.T, args ...string) (status int, stdout, stderr string) {
	t.Helper()
	var out, diagnostics strings.Builder
	status = Run(t.Context(), append([]string{"replay"}, args...), nil, &out, &diagnostics)
	return status, out.String(), diagnostics.String()
}

func TestReplayPrintsOneNotificationALine(t *testing.T) {
	status, stdout, stderr := runReplay(t, "--output", "json", "kube-proxy-race")
	var states []string
	for line := range strings.Lines(stdout) {
		var n struct {
			State, Cluster, CauseID           string
			InstanceCount, SecondsSinceLaunch int
		}
		if err := json.Unmarshal([]byte(line), &n); err != nil {
			t.Fatal(err)
		}
		if n.Cluster != "prod" || n.CauseID != "kube-proxy-race" || n.InstanceCount != 3 || n.SecondsSinceLaunch < 180 {
			t.Errorf("notification = %+v", n)
		}
		states = append(states, n.State)
	}
	if got := strings.Join(states, " "); status != exitHealthy || got != "open resolved" || stderr != "" {
		t.Errorf("status %d, states %q, stderr %q", status, got, stderr)
	}
}

func TestReplayKeepsStdoutForAlerts(t *testing.T) {
	if status, stdout, stderr := runReplay(t, "healthy"); status != exitHealthy || stdout != "" || !strings.Contains(stderr, "receives nothing") {
		t.Errorf("status %d, stdout %q, stderr %q", status, stdout, stderr)
	}
}

func TestReplayListsNamesFirst(t *testing.T) {
	if _, stdout, _ := runReplay(t, "--list"); !strings.Contains(stdout, "\ncni-iam  ") || !strings.Contains(stdout, "\nstorm  ") {
		t.Errorf("list:\n%s", stdout)
	}
}

func TestASavedBundleGivesTheAlertsCause(t *testing.T) {
	_, stdout, _ := runReplay(t, "--output", "json", "--save", t.TempDir(), "bottlerocket-console")
	var n struct{ Bundle, CauseID string }
	if err := json.Unmarshal([]byte(stdout), &n); err != nil {
		t.Fatal(err)
	}
	var out, diagnostics strings.Builder
	status := Run(t.Context(), []string{"diagnose", "--output", "json", n.Bundle}, nil, &out, &diagnostics)
	var result struct{ Cause struct{ ID string } }
	if err := json.Unmarshal([]byte(out.String()), &result); err != nil || status != exitUnhealthy || result.Cause.ID != n.CauseID {
		t.Errorf("diagnose of the bundle for %s: status %d, cause %q, %v %s", n.CauseID, status, result.Cause.ID, err, &diagnostics)
	}
}

func TestReplayRefusesBadInput(t *testing.T) {
	empty, badConfig := t.TempDir(), t.TempDir()
	if err := os.WriteFile(filepath.Join(badConfig, "scenario.yaml"), []byte("config: {shadwo: true}"), 0o600); err != nil {
		t.Fatal(err)
	}
	for want, args := range map[string][]string{
		"give one scenario":       {},
		"or --list":               {"--list", "healthy"},
		`did you mean "cni-iam"?`: {"cni-aim"},
		"scenario.yaml":           {empty},
		`"shadow"`:                {badConfig},
	} {
		if status, stdout, stderr := runReplay(t, args...); status != exitCouldNotRun || stdout != "" || !strings.Contains(stderr, want) {
			t.Errorf("replay %v: status %d, stdout %q, stderr %q, want %q", args, status, stdout, stderr, want)
		}
	}
}

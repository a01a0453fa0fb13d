package rules_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/joinwatch/joinwatch/shared/internal/evidence"
	"github.com/joinwatch/joinwatch/shared/internal/rules"
)

func TestCatalogue(t *testing.T) {
	byID := map[rules.ID]*rules.Rule{}
	for _, rule := range slices.Concat(rules.Catalogue(), rules.Symptoms()) {
		if byID[rule.ID] != nil {
			t.Errorf("two rules are called %s", rule.ID)
		}
		byID[rule.ID] = rule
	}
	covered := map[string]bool{}
	for _, path := range fixturePaths(t) {
		covered[wantedAnswer(path)] = true
	}
	for _, rule := range rules.Catalogue() {
		t.Run(string(rule.ID), func(t *testing.T) {
			checkText(t, rule)
			checkSigns(t, rule)
			checkRelations(t, rule, byID, nil)
			if !covered[string(rule.ID)] {
				t.Errorf("there is no testdata/%s.txtar", rule.ID)
			}
		})
	}
}

func checkText(t *testing.T, rule *rules.Rule) {
	t.Helper()
	if !regexp.MustCompile(`^[a-z0-9]+(-[a-z0-9]+)+$`).MatchString(string(rule.ID)) {
		t.Error("the ID is not in kebab case")
	}
	if rule.Stage != rules.Addon && !slices.Contains(rules.Ladder(), rule.Stage) {
		t.Errorf("unknown stage %q", rule.Stage)
	}
	if rule.Title == "" || strings.HasSuffix(rule.Title, ".") || !strings.HasSuffix(rule.Explanation, ".") {
		t.Error("want a title without a full stop, and an explanation in sentences")
	}
	if !strings.HasPrefix(rule.Link, "https://") {
		t.Errorf("bad link %q", rule.Link)
	}
	if rule.Fix == nil {
		t.Fatal("no fix")
	}
	fix := rule.Fix(rules.Facts{})
	if commands := strings.Join(fix.Commands, "\n") + "\n"; fix.Summary == "" ||
		strings.Contains(fix.Summary+commands, "%!") || strings.Contains(commands, " '' ") || strings.Contains(commands, " ''\n") {
		t.Errorf("the fix does not read well without facts: %+v", fix)
	}
}

func checkSigns(t *testing.T, rule *rules.Rule) {
	t.Helper()
	if len(rule.Signs) == 0 && rule.Inspect == nil {
		t.Error("nothing can prove it")
	}
	for _, sign := range slices.Concat(rule.Signs, rule.Reads) {
		if len(sign.Any) == 0 {
			t.Error("a sign has no phrase for the log scan")
		}
		for _, phrase := range slices.Concat(sign.Any, sign.Given, sign.ClearedBy, rule.ClearedBy) {
			if len(evidence.Fold(phrase)) < 5 {
				t.Errorf("the phrase %q is too short to pick out a line", phrase)
			}
		}
	}
}

func checkRelations(t *testing.T, rule *rules.Rule, byID map[rules.ID]*rules.Rule, path []rules.ID) {
	t.Helper()
	if slices.Contains(path, rule.ID) {
		t.Fatalf("cycle: %v", append(path, rule.ID))
	}
	for _, id := range slices.Concat(rule.Refines, rule.Explains) {
		if byID[id] == nil {
			t.Fatalf("%s refines or explains %s, which does not exist", rule.ID, id)
		}
		checkRelations(t, byID[id], byID, append(path, rule.ID))
	}
}

func TestNodeBlameFor(t *testing.T) {
	for id, want := range map[rules.ID]rules.NodeBlame{
		"addon-no-ready-nodes":         rules.NodesAtFault,
		"addon-no-room":                rules.NodesSuspected,
		"addon-configuration-conflict": rules.NodesBlameless,
		"undetermined":                 rules.NodesBlameless,
	} {
		if got := rules.NodeBlameFor(id); got != want {
			t.Errorf("NodeBlameFor(%s) = %d, want %d", id, got, want)
		}
	}
}

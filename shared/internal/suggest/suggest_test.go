package suggest

import "testing"

func TestHint(t *testing.T) {
	candidates := []string{"destinations", "deadlines", "topicArn"}
	for name, want := range map[string]string{
		"destinaitns": `; did you mean "destinations"?`,
		"deadline":    `; did you mean "deadlines"?`,
		"topic_arn":   `; did you mean "topicArn"?`,
		"colour":      "",
	} {
		if got := Hint(name, candidates); got != want {
			t.Errorf("Hint(%q) = %q, want %q", name, got, want)
		}
	}
}

package suggest

import "testing"

func TestClosest(t *testing.T) {
	candidates := []string{"destinations", "deadlines", "topicArn"}
	for name, want := range map[string]string{
		"destinaitns": "destinations",
		"deadline":    "deadlines",
		"topic_arn":   "topicArn",
		"colour":      "",
	} {
		if got, _ := Closest(name, candidates); got != want {
			t.Errorf("Closest(%q) = %q, want %q", name, got, want)
		}
	}
}

package slacktest

import (
	"strings"
	"testing"
)

func TestLimitsRefuseWhatSlackRefuses(t *testing.T) {
	section := func(text string) string { return `{"type":"section","text":{"type":"mrkdwn","text":"` + text + `"}}` }
	if err := checkLimits(Message{Text: "a", Blocks: "[" + section(strings.Repeat("é", 3000)) + "]"}); err != nil {
		t.Errorf("a message at the limit: %v", err)
	}
	for name, message := range map[string]Message{
		"no text":       {},
		"long text":     {Text: strings.Repeat("a", 4001)},
		"mention":       {Text: "a", Blocks: "[" + section("<!channel>") + "]"},
		"long section":  {Text: "a", Blocks: "[" + section(strings.Repeat("a", 3001)) + "]"},
		"empty section": {Text: "a", Blocks: "[" + section("") + "]"},
		"51 blocks":     {Text: "a", Blocks: "[" + strings.Repeat(section("a")+",", 50) + section("a") + "]"},
		"marked header": {Text: "a", Blocks: `[{"type":"header","text":{"type":"mrkdwn","text":"a"}}]`},
	} {
		if checkLimits(message) == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}

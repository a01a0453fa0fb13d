package slacktest

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"unicode/utf8"
)

type textObject struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

type block struct {
	Type     string       `json:"type"`
	Text     textObject   `json:"text"`
	Elements []textObject `json:"elements"`
}

// mention matches what notifies people: <!channel>, <!here>, <@U123> and the like.
var mention = regexp.MustCompile(`<[!@#]`)

// checkLimits holds every message to the limit of an update, 4,000 characters of text, since any
// may be edited later. It also refuses mentions, which Slack allows and joinwatch must never send.
func checkLimits(message Message) error {
	var blocks []block
	if message.Blocks != "" {
		if err := json.Unmarshal([]byte(message.Blocks), &blocks); err != nil {
			return fmt.Errorf("blocks: %w", err)
		}
	}
	problems := []error{checkText("text", textObject{"mrkdwn", message.Text}, 4000), within("blocks", len(blocks), 0, 50)}
	for _, block := range blocks {
		switch block.Type {
		case "header":
			problems = append(problems, checkText("header", block.Text, 150))
			if block.Text.Type != "plain_text" {
				problems = append(problems, errors.New("a header takes only plain_text"))
			}
		case "section":
			problems = append(problems, checkText("section", block.Text, 3000))
		case "context":
			problems = append(problems, within("context elements", len(block.Elements), 1, 10))
			for _, element := range block.Elements {
				problems = append(problems, checkText("context", element, 3000))
			}
		default:
			problems = append(problems, fmt.Errorf("the stand-in does not know the limits of a %q block", block.Type))
		}
	}
	return errors.Join(problems...)
}

func checkText(what string, text textObject, limit int) error {
	if mention.MatchString(text.Text) {
		return fmt.Errorf("%s holds a mention", what)
	}
	return within(what, utf8.RuneCountInString(text.Text), 1, limit)
}

func within(what string, size, least, most int) error {
	if size < least || size > most {
		return fmt.Errorf("%s has size %d, outside %d to %d", what, size, least, most)
	}
	return nil
}

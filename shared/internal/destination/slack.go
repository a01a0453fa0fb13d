package destination

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/slack-go/slack"

	"github.com/joinwatch/joinwatch/shared/internal/alert"
	"github.com/joinwatch/joinwatch/shared/internal/incident"
)

// slackBudget keeps a message well under the size at which Slack answers msg_blocks_too_long.
const slackBudget = 8000

// slackBot keeps one message an incident, edits it in place and tells each change in its thread.
type slackBot struct {
	http         *http.Client
	url, channel string
	token        *secret
}

func (s *slackBot) Send(ctx context.Context, a alert.Alert, thread Thread) (Thread, error) {
	err := s.token.use(ctx, func(token string) error {
		client := slack.New(token, slack.OptionHTTPClient(s.http), slack.OptionAPIURL(strings.TrimSuffix(s.url, "/")+"/"))
		if thread.Timestamp != "" {
			if err := followUp(ctx, client, a, thread); !isGone(err) {
				return slackError(err)
			}
		}
		channel, timestamp, err := client.PostMessageContext(ctx, s.channel, content(a.Title(), blocks(a, true))...)
		if err == nil {
			thread = Thread{Channel: channel, Timestamp: timestamp}
		}
		return slackError(err)
	})
	return thread, err
}

// followUp edits before it replies: a retry then repeats only the edit, which nobody hears.
func followUp(ctx context.Context, client *slack.Client, a alert.Alert, thread Thread) error {
	if _, _, _, err := client.UpdateMessageContext(ctx, thread.Channel, thread.Timestamp, content(a.Title(), blocks(a, true))...); err != nil {
		return err
	}
	reply := append(content(a.Change(), []slack.Block{section(prose(a.Change(), maxItemSize))}), slack.MsgOptionTS(thread.Timestamp))
	if a.Incident.Reason == incident.Escalated {
		reply = append(reply, slack.MsgOptionBroadcast())
	}
	_, _, err := client.PostMessageContext(ctx, thread.Channel, reply...)
	return err
}

func content(fallback string, blocks []slack.Block) []slack.MsgOption {
	return []slack.MsgOption{
		slack.MsgOptionText(prose(fallback, maxItemSize), false),
		slack.MsgOptionBlocks(blocks...),
		slack.MsgOptionDisableLinkUnfurl(),
		slack.MsgOptionDisableMediaUnfurl(),
	}
}

// isGone reports whether the incident's message or its channel can no longer be used, so that it needs a new one.
func isGone(err error) bool {
	answer, ok := errors.AsType[slack.SlackErrorResponse](err)
	return ok && slices.Contains([]string{
		"message_not_found", "cant_update_message", "edit_window_closed", "cannot_reply_to_message",
		"channel_not_found", "not_in_channel", "is_archived", "is_inactive",
	}, answer.Err)
}

func slackError(err error) error {
	if err == nil {
		return nil
	}
	if limited, ok := errors.AsType[*slack.RateLimitedError](err); ok {
		return &Error{Reason: "Slack answered HTTP 429", RetryAfter: limited.RetryAfter}
	}
	if status, ok := errors.AsType[slack.StatusCodeError](err); ok {
		return statusError("Slack", status.Code)
	}
	if answer, ok := errors.AsType[slack.SlackErrorResponse](err); ok {
		passing := []string{"ratelimited", "rate_limited", "service_unavailable", "request_timeout", "fatal_error", "internal_error"}
		return &Error{Reason: "Slack answered " + escaped(answer.Err, 200), Permanent: !slices.Contains(passing, answer.Err)}
	}
	return unreachable("Slack", err)
}

// slackWebhook cannot edit or reply, so each change is a message of its own.
type slackWebhook struct {
	http *http.Client
	url  *secret
}

func (s *slackWebhook) Send(ctx context.Context, a alert.Alert, thread Thread) (Thread, error) {
	return thread, s.url.use(ctx, func(address string) error {
		if !isPrivateWay(address) {
			return &Error{Reason: "the secret " + s.url.id + " is not an https address", Permanent: true}
		}
		// slack.PostWebhook would drop the error code and put the address in its errors.
		return post(ctx, s.http, "Slack", address, slack.WebhookMessage{
			Text:        prose(a.Title(), maxItemSize),
			Blocks:      &slack.Blocks{BlockSet: blocks(a, !a.Brief())},
			UnfurlLinks: new(false),
			UnfurlMedia: new(false),
		})
	})
}

func isPrivateWay(address string) bool {
	parsed, err := url.Parse(address)
	if err != nil {
		return false
	}
	host := parsed.Hostname()
	return parsed.Scheme == "https" || parsed.Scheme == "http" && (host == "localhost" || net.ParseIP(host).IsLoopback())
}

// blocks has no header block: a title is often longer than the 150 characters that one holds.
func blocks(a alert.Alert, withDetails bool) []slack.Block {
	all := []slack.Block{
		section(emoji(&a.Incident) + " *" + prose(a.Title(), maxItemSize) + "*"),
		slack.NewContextBlock("", markupText(prose(a.Scope(), maxItemSize))),
	}
	if change := a.Change(); change != "" {
		all = append(all, section(prose(change, maxItemSize)))
	}
	if !withDetails {
		return all
	}
	for _, text := range sections(a, slackBudget) {
		all = append(all, section(text))
	}
	if parts := footer(a); len(parts) > 0 {
		all = append(all, slack.NewContextBlock("", markupText(strings.Join(parts, " · "))))
	}
	return all
}

func emoji(i *incident.Incident) string {
	switch {
	case i.State == incident.Resolved:
		return ":white_check_mark:"
	case i.State.Closed():
		return ":white_circle:"
	case i.Severity == incident.Critical:
		return ":red_circle:"
	default:
		return ":warning:"
	}
}

func section(markup string) slack.Block {
	return slack.NewSectionBlock(markupText(markup), nil, nil)
}

// markupText is verbatim, so that Slack makes no mention or link of its own out of a log line.
func markupText(markup string) *slack.TextBlockObject {
	return &slack.TextBlockObject{Type: slack.MarkdownType, Text: markup, Verbatim: true}
}

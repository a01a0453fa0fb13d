// Package slacktest is a stand-in for Slack's Web API and incoming webhooks. It refuses what Slack
// documents that it refuses, and keeps what it accepts.
package slacktest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// Token is the bot token that a new Server accepts.
const Token = "xoxb-stand-in-token"

const (
	channelID   = "C0STANDIN"
	webhookPath = "/services/T0/B0/stand-in-webhook-key"
)

// Message is a message as it now stands in the channel.
type Message struct {
	TS        string
	ThreadTS  string // the parent, for a reply
	Broadcast bool
	Text      string
	Blocks    string // JSON
	Edits     int
	Webhook   bool
}

// Failure is an answer to give in place of accepting a request.
type Failure struct {
	Status     int    // 200 when zero, as the Web API reports most errors
	Code       string // such as token_revoked
	RetryAfter int    // seconds
}

// Server listens on loopback until its test ends.
type Server struct {
	APIURL     string // for JOINWATCH_SLACK_API_URL
	WebhookURL string

	mu       sync.Mutex
	token    string
	messages []Message
	failures []Failure
	refusals []string
}

// Start starts a Server, which fails the test if any request broke one of Slack's limits.
func Start(t testing.TB) *Server {
	t.Helper()
	s := &Server{token: Token}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /api/{method}", s.serveAPI)
	mux.HandleFunc("POST "+webhookPath, s.serveWebhook)
	server := httptest.NewServer(mux)
	s.APIURL, s.WebhookURL = server.URL+"/api/", server.URL+webhookPath
	t.Cleanup(func() {
		server.Close()
		for _, refusal := range s.refusals {
			t.Errorf("Slack would refuse a message: %s", refusal)
		}
	})
	return s
}

// Messages returns what has been posted, oldest first.
func (s *Server) Messages() []Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.messages)
}

// Fail answers the next requests with these failures, one each. A zero Failure lets one through.
func (s *Server) Fail(failures ...Failure) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failures = append(s.failures, failures...)
}

// Rotate revokes the token in favour of a new one.
func (s *Server) Rotate(token string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.token = token
}

type apiAnswer struct {
	OK      bool   `json:"ok"`
	Error   string `json:"error,omitempty"`
	Channel string `json:"channel,omitempty"`
	TS      string `json:"ts,omitempty"`
}

func (s *Server) serveAPI(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	answer := apiAnswer{Channel: channelID}
	if failure, failed := s.failLocked(w); failed {
		answer.Error = failure.Code
	} else {
		answer.TS, answer.Error = s.callLocked(r)
		answer.OK = answer.Error == ""
	}
	_ = json.NewEncoder(w).Encode(answer) // a client that has gone needs no answer
}

func (s *Server) callLocked(r *http.Request) (ts, code string) {
	if cmp.Or(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), r.FormValue("token")) != s.token {
		return "", "invalid_auth"
	}
	message := Message{
		Text: r.FormValue("text"), Blocks: r.FormValue("blocks"),
		ThreadTS: r.FormValue("thread_ts"), Broadcast: r.FormValue("reply_broadcast") == "true",
	}
	if !s.acceptsLocked(message) {
		return "", "invalid_blocks"
	}
	switch method, channel := r.PathValue("method"), r.FormValue("channel"); {
	case method == "chat.postMessage" && channel != "":
		return s.postLocked(message), ""
	case method == "chat.update" && channel == channelID: // an update takes only the channel's ID
		i := slices.IndexFunc(s.messages, func(posted Message) bool { return posted.TS == r.FormValue("ts") })
		if i < 0 {
			return "", "message_not_found"
		}
		if r.FormValue("parse") != "none" {
			s.refusals = append(s.refusals, "an edit leaves its text to be parsed for mentions")
		}
		posted := &s.messages[i]
		posted.Text, posted.Blocks, posted.Edits = message.Text, message.Blocks, posted.Edits+1
		return posted.TS, ""
	default:
		return "", "channel_not_found"
	}
}

func (s *Server) serveWebhook(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if failure, failed := s.failLocked(w); failed {
		fmt.Fprint(w, failure.Code)
		return
	}
	var body struct {
		Text   string          `json:"text"`
		Blocks json.RawMessage `json:"blocks"`
	}
	err := json.NewDecoder(r.Body).Decode(&body)
	message := Message{Text: body.Text, Blocks: string(body.Blocks), Webhook: true}
	if err != nil || !s.acceptsLocked(message) {
		http.Error(w, "invalid_payload", http.StatusBadRequest)
		return
	}
	s.postLocked(message)
	fmt.Fprint(w, "ok")
}

func (s *Server) failLocked(w http.ResponseWriter) (Failure, bool) {
	if len(s.failures) == 0 {
		return Failure{}, false
	}
	failure := s.failures[0]
	s.failures = s.failures[1:]
	if failure == (Failure{}) {
		return failure, false
	}
	if failure.RetryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(failure.RetryAfter))
	}
	w.WriteHeader(cmp.Or(failure.Status, http.StatusOK))
	return failure, true
}

func (s *Server) acceptsLocked(message Message) bool {
	err := checkLimits(message)
	if err != nil {
		s.refusals = append(s.refusals, err.Error())
	}
	return err == nil
}

func (s *Server) postLocked(message Message) string {
	message.TS = fmt.Sprintf("1700000000.%06d", len(s.messages)+1)
	s.messages = append(s.messages, message)
	return message.TS
}

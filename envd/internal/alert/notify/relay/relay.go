// Package relay sends one message to a chat or pager service, through the shoutrrr library.
//
// Serve runs in a process of its own. The library takes no deadline, sends through net/http's global transport, and
// hides the status and the Retry-After of an answer, or even that there was none. In its own process the transport
// can be watched, a call that hangs can be killed, and the daemon keeps none of the memory.
package relay

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/discord"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/googlechat"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/mattermost"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/slack"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/teams"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/telegram"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/incident/opsgenie"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/incident/pagerduty"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/push/ntfy"
	"github.com/nicholas-fedor/shoutrrr/pkg/types"
)

// Message is what the daemon hands over, as JSON. Its texts have no markup.
type Message struct {
	URL string
	// Token, if set, is sent as a bearer token where the URL gives no other credentials.
	Token string
	// ID is the same for each try of one message.
	ID string
	// Title is one line.
	Title, Text string
	// Host and Key, which is the same for all of an incident's messages, are for pagers. Closes resolves their incident.
	Host, Key        string
	Critical, Closes bool
	// Regraded is true if the incident's last message had the other severity.
	Regraded bool
}

// Answer is how a server took a request.
type Answer struct {
	// Server is the host that was asked. Status is zero if it did not answer, and Reply then says why.
	Server     string
	Status     int
	RetryAfter string
	Reply      string
}

// OK reports whether the request was accepted.
func (a Answer) OK() bool { return a.Status/100 == 2 }

// AnswerOf takes what a round trip gave. It reads the start of a reply that is no success.
func AnswerOf(request *http.Request, response *http.Response, err error) Answer {
	a := Answer{Server: request.URL.Host}
	if err != nil {
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err
		}
		a.Reply = err.Error()
		return a
	}
	a.Status, a.RetryAfter = response.StatusCode, response.Header.Get("Retry-After")
	if a.OK() && !strings.HasSuffix(request.URL.Hostname(), teamsConnectors) {
		return a
	}
	reply, _ := io.ReadAll(io.LimitReader(response.Body, 4096)) // What could be read is shown.
	if match := connectorFailure.FindSubmatch(reply); match != nil && a.OK() {
		a.Status, _ = strconv.Atoi(string(match[1]))
	}
	a.Reply, a.RetryAfter = string(reply), cmp.Or(a.RetryAfter, waitIn(reply))
	return a
}

// connectorFailure is how a Teams connector gives its true status, in the body of a 200.
var connectorFailure = regexp.MustCompile(`endpoint returned HTTP error ([45]\d\d)`)

// waitIn returns the seconds that Discord, Telegram or Matrix asks for in a reply, or nothing.
func waitIn(reply []byte) string {
	var body struct {
		Seconds      float64 `json:"retry_after"`
		Milliseconds float64 `json:"retry_after_ms"`
		Parameters   struct {
			Seconds float64 `json:"retry_after"`
		}
	}
	_ = json.Unmarshal(reply, &body) // Any other reply asks for none.
	if seconds := max(body.Seconds, body.Milliseconds/1000, body.Parameters.Seconds); seconds > 0 {
		return strconv.FormatFloat(seconds, 'f', -1, 64)
	}
	return ""
}

// service is one of the library's, and how a message becomes its text and parameters.
type service struct {
	name string
	new  func() types.Service
	form func(Message) (string, types.Params)
}

// textBytes is within the limit of every chat service, of which Discord's 2,000 characters is the least.
const textBytes = 1900

func cut(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len("…")], "") + "…"
}

func untitled(m Message) (string, types.Params) {
	return cut(m.Title+"\n"+m.Text, textBytes), types.Params{}
}

func titled(m Message) (string, types.Params) {
	return cut(m.Text, textBytes), types.Params{"title": cut(m.Title, 250)}
}

// services are by the scheme of their URLs.
var services = map[string]service{
	"slack": {"Slack", func() types.Service { return new(slack.Service) }, func(m Message) (string, types.Params) {
		text, _ := untitled(m) // The title is the message's text, which a phone shows. Lines would become attachments.
		return "", types.Params{"title": text}
	}},
	"discord": {"Discord", func() types.Service { return new(discord.Service) }, func(m Message) (string, types.Params) {
		text, params := titled(m)
		params["splitLines"] = "no"
		return text, params
	}},
	"teams":      {"Teams", func() types.Service { return new(teams.Service) }, titled},
	"googlechat": {"Google Chat", func() types.Service { return new(googlechat.Service) }, untitled},
	"mattermost": {"Mattermost", func() types.Service { return new(mattermost.Service) }, untitled},
	"matrix":     {name: "Matrix"}, // See sendToMatrix.
	"telegram": {"Telegram", func() types.Service { return new(telegram.Service) }, func(m Message) (string, types.Params) {
		text, _ := untitled(m)
		return text, types.Params{"parsemode": "None"}
	}},
	"ntfy": {"ntfy", func() types.Service { return new(ntfy.Service) }, func(m Message) (string, types.Params) {
		text, params := titled(m)
		if m.Critical && !m.Closes && !strings.Contains(m.URL, "priority=") {
			params["priority"] = "high"
		}
		return text, params
	}},
	"pagerduty": {"PagerDuty", func() types.Service { return new(pagerduty.Service) }, func(m Message) (string, types.Params) {
		return cut(m.Title+". "+strings.Join(strings.Fields(m.Text), " "), 1024), types.Params{
			"dedup_key": m.Key, "source": m.Host, "severity": either(m.Critical, "critical", "warning"), "action": either(m.Closes, "resolve", "trigger"),
		}
	}},
	"opsgenie": {"Opsgenie", func() types.Service { return new(opsgenie.Service) }, func(m Message) (string, types.Params) {
		return m.Title + "\n" + cut(m.Text, 14_000), types.Params{"title": cut(m.Title, 130), "alias": alias(m.Key, m.Critical), "source": cut(m.Host, 100), "priority": either(m.Critical, "P1", "P3")}
	}},
}

// alias differs by severity, since Opsgenie only counts a repeat of one, and wakes nobody for its higher priority.
func alias(key string, critical bool) string { return key + either(critical, "-critical", "-warning") }

func either(condition bool, ifSo, otherwise string) string {
	if condition {
		return ifSo
	}
	return otherwise
}

// watcher ends the delivery at the first request that fails, so that the daemon's queue does the retrying.
type watcher struct {
	transport http.RoundTripper
	failed    chan Answer
	latest    Answer
	token     string
}

func (w *watcher) RoundTrip(request *http.Request) (*http.Response, error) {
	if w.token != "" && request.Header.Get("Authorization") == "" {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", "Bearer "+w.token)
	}
	response, err := w.transport.RoundTrip(request)
	if w.latest = AnswerOf(request, response, err); !w.latest.OK() {
		w.failed <- w.latest
		select {}
	}
	return response, nil
}

// Serve sends the Message that it reads, and writes the Answer. The process must end when it returns.
func Serve(in io.Reader, out io.Writer) error {
	var m Message
	if err := json.NewDecoder(in).Decode(&m); err != nil {
		return err
	}
	w := &watcher{transport: http.DefaultTransport, failed: make(chan Answer), token: m.Token}
	http.DefaultTransport = w // That is why this is a process of its own.
	go func() {
		if err := send(m, w); err != nil { // Some services say in a 200 that they refuse.
			w.latest.Status, w.latest.Reply = 0, err.Error()
		}
		w.failed <- w.latest
	}()
	return json.NewEncoder(out).Encode(<-w.failed)
}

func send(m Message, w *watcher) error {
	u, err := parse(m.URL)
	if err != nil {
		return err
	}
	switch u.Scheme {
	case teamsWorkflow:
		u.Scheme = "https"
		return call(http.MethodPost, u.String(), "", adaptiveCard(m), nil)
	case "matrix":
		return sendToMatrix(u, m)
	}
	kind, known := services[u.Scheme]
	if !known {
		return errors.New("no such service")
	}
	s, err := kind.open(u)
	if err != nil {
		return err
	}
	text, params := kind.form(m)
	switch s := s.(type) {
	case *mattermost.Service:
		s.GetHTTPClient().Transport = w
	case *ntfy.Service:
		s.SetHTTPClient(&http.Client{Transport: w})
	case *pagerduty.Service: // The library does not apply the defaults that it documents.
		s.Config.Host, s.Config.Port = cmp.Or(s.Config.Host, "events.pagerduty.com"), cmp.Or(s.Config.Port, 443)
	case *opsgenie.Service:
		c := s.Config
		c.Host, c.Port = cmp.Or(c.Host, "api.opsgenie.com"), cmp.Or(c.Port, 443)
		closeAlert := func(critical bool) error { // The library only opens alerts. Closing one that is not open is no error.
			address := fmt.Sprintf("https://%s:%d/v2/alerts/%s/close?identifierType=alias", c.Host, c.Port, url.PathEscape(alias(m.Key, critical)))
			return call(http.MethodPost, address, "GenieKey "+c.APIKey, object{"source": cut(m.Host, 100), "note": m.Title}, nil)
		}
		if m.Closes {
			return errors.Join(closeAlert(true), closeAlert(false))
		} else if m.Regraded {
			return errors.Join(s.Send(text, &params), closeAlert(!m.Critical))
		}
	}
	return s.Send(text, &params)
}

type object = map[string]any

// adaptiveCard has its words in text runs, which Teams does not read as Markdown.
func adaptiveCard(m Message) any {
	var body []object
	for i, line := range slices.DeleteFunc(strings.Split(cut(m.Title+"\n"+m.Text, textBytes), "\n"), func(line string) bool { return line == "" }) {
		body = append(body, object{"type": "RichTextBlock", "inlines": []object{{"type": "TextRun", "text": line, "weight": either(i == 0, "Bolder", "Default")}}})
	}
	return object{"type": "message", "summary": m.Title, "attachments": []object{{
		"contentType": "application/vnd.microsoft.card.adaptive",
		"content":     object{"$schema": "http://adaptivecards.io/schemas/adaptive-card.json", "type": "AdaptiveCard", "version": "1.2", "body": body},
	}}}
}

// call sends a payload as JSON, and decodes the reply. Either may be nil. The watcher has dealt with any failure of HTTP.
func call(method, address, authorization string, payload, reply any) error {
	var body bytes.Buffer
	if payload != nil {
		if err := json.NewEncoder(&body).Encode(payload); err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(context.Background(), method, address, &body)
	if err != nil {
		return err
	}
	if request.Header.Set("Content-Type", "application/json"); authorization != "" {
		request.Header.Set("Authorization", authorization)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if reply == nil {
		return nil
	}
	return json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(reply)
}

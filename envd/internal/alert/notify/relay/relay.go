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
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/discord"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/googlechat"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/matrix"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/mattermost"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/slack"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/teams"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/chat/telegram"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/incident/opsgenie"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/incident/pagerduty"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/push/ntfy"
	"github.com/nicholas-fedor/shoutrrr/pkg/types"

	"homeostat/internal/text/plaintext"
)

// Message is what the daemon hands over, as JSON. Its texts have no markup.
type Message struct {
	URL string
	// Title is one line.
	Title, Text string
	// Host and Key, which is the same for all of an incident's messages, are for pagers. Closes resolves their incident.
	Host, Key        string
	Critical, Closes bool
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
	if a.Status, a.RetryAfter = response.StatusCode, response.Header.Get("Retry-After"); !a.OK() {
		reply, _ := io.ReadAll(io.LimitReader(response.Body, 4096)) // What could be read is shown.
		a.Reply = string(reply)
	}
	return a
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
	"matrix":     {"Matrix", func() types.Service { return new(matrix.Service) }, untitled},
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
		return m.Title + "\n" + cut(m.Text, 14_000), types.Params{"title": cut(m.Title, 130), "alias": m.Key, "source": cut(m.Host, 100), "priority": either(m.Critical, "P1", "P3")}
	}},
}

func either(condition bool, ifSo, otherwise string) string {
	if condition {
		return ifSo
	}
	return otherwise
}

// teamsWorkflow is the scheme for the webhooks that have replaced Teams's connectors, which the library lacks.
const teamsWorkflow = "teams+https"

// parse also takes the URLs of webhooks as their services hand them out. Any other keeps the scheme http or https.
func parse(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Host == "" && u.Scheme != "pagerduty" && u.Scheme != "opsgenie" {
		return nil, errors.New("it is not a URL") // The error would quote it.
	}
	if u.Scheme != "https" && u.Scheme != teamsWorkflow {
		return u, nil
	}
	host, path := u.Hostname(), strings.Split(strings.Trim(u.Path, "/"), "/")
	switch last := len(path) - 1; {
	case host == "hooks.slack.com" && path[0] == "services":
		return &url.URL{Scheme: "slack", User: url.UserPassword("hook", strings.Join(path[1:], "-")), Host: "webhook"}, nil
	case (host == "discord.com" || host == "discordapp.com") && last >= 3 && path[last-2] == "webhooks":
		return &url.URL{Scheme: "discord", User: url.User(path[last]), Host: path[last-1], RawQuery: u.RawQuery}, nil
	case host == "chat.googleapis.com":
		u.Scheme = "googlechat"
	case strings.HasSuffix(host, ".webhook.office.com"):
		u.Scheme = teamsWorkflow
		return new(teams.Service).GetConfigURLFromCustom(u)
	case strings.HasSuffix(host, ".logic.azure.com"), strings.HasSuffix(host, ".api.powerplatform.com"):
		u.Scheme = teamsWorkflow
	}
	return u, nil
}

// Scheme returns that of the service behind a URL, which is http or https if it is none that this package knows.
// It contacts nobody.
func Scheme(text string) (string, error) {
	u, err := parse(text)
	if err != nil {
		return "", errors.New(Redact(err.Error(), text))
	}
	s, known := services[u.Scheme]
	switch {
	case u.Scheme == "http" || u.Scheme == "https":
	case u.Scheme == teamsWorkflow:
		return "teams", nil
	case !known:
		return "", fmt.Errorf("it must start with https:// or with one of %s", strings.Join(slices.Sorted(maps.Keys(services)), ", "))
	case u.Scheme == "matrix": // Its service would log in.
		err = new(matrix.Config).SetURL(u)
	default:
		err = s.new().Initialize(u, nil)
	}
	if err != nil {
		return "", fmt.Errorf("it is not a URL for %s: %s", s.name, Redact(err.Error(), text))
	}
	return u.Scheme, nil
}

// Redact returns a text as one short line, without any part of a URL that could be its secret.
func Redact(text, secretURL string) string {
	_, rest, _ := strings.Cut(secretURL, "://")
	if u, err := url.Parse(secretURL); err == nil && strings.ContainsAny(u.Host, ".:") {
		rest = strings.Replace(rest, u.Host, "", 1)
	}
	const shortestSecret = 5
	unescaped, _ := url.PathUnescape(rest)
	parts := strings.FieldsFunc(rest+"/"+unescaped, func(r rune) bool { return strings.ContainsRune("/?&=:@,-", r) })
	slices.SortFunc(parts, func(a, b string) int { return len(b) - len(a) })
	for _, part := range parts {
		if len(part) >= shortestSecret {
			text = strings.ReplaceAll(text, part, "…")
		}
	}
	return cut(plaintext.Safe(strings.Join(strings.Fields(text), " ")), 300)
}

// watcher ends the delivery at the first request that fails, so that the daemon's queue does the retrying.
type watcher struct {
	transport http.RoundTripper
	failed    chan Answer
	latest    Answer
}

func (w *watcher) RoundTrip(request *http.Request) (*http.Response, error) {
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
	w := &watcher{transport: http.DefaultTransport, failed: make(chan Answer)}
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
	if u.Scheme == teamsWorkflow {
		u.Scheme = "https"
		return post(u.String(), "", adaptiveCard(m))
	}
	kind, known := services[u.Scheme]
	if !known {
		return errors.New("no such service")
	}
	s := kind.new()
	if err := s.Initialize(u, nil); err != nil {
		return err
	}
	switch s := s.(type) {
	case *mattermost.Service:
		s.GetHTTPClient().Transport = w
	case *ntfy.Service:
		s.SetHTTPClient(&http.Client{Transport: w})
	case *pagerduty.Service: // The library does not apply the defaults that it documents.
		s.Config.Host, s.Config.Port = cmp.Or(s.Config.Host, "events.pagerduty.com"), cmp.Or(s.Config.Port, 443)
	case *opsgenie.Service:
		c := s.Config
		if c.Host, c.Port = cmp.Or(c.Host, "api.opsgenie.com"), cmp.Or(c.Port, 443); m.Closes { // The library only opens alerts.
			address := fmt.Sprintf("https://%s:%d/v2/alerts/%s/close?identifierType=alias", c.Host, c.Port, url.PathEscape(m.Key))
			return post(address, "GenieKey "+c.APIKey, map[string]string{"source": cut(m.Host, 100), "note": m.Title})
		}
	}
	text, params := kind.form(m)
	return s.Send(text, &params)
}

// adaptiveCard has its words in text runs, which Teams does not read as Markdown.
func adaptiveCard(m Message) any {
	type object = map[string]any
	var body []object
	for i, line := range slices.DeleteFunc(strings.Split(cut(m.Title+"\n"+m.Text, textBytes), "\n"), func(line string) bool { return line == "" }) {
		body = append(body, object{"type": "RichTextBlock", "inlines": []object{{"type": "TextRun", "text": line, "weight": either(i == 0, "Bolder", "Default")}}})
	}
	return object{"type": "message", "summary": m.Title, "attachments": []object{{
		"contentType": "application/vnd.microsoft.card.adaptive",
		"content":     object{"$schema": "http://adaptivecards.io/schemas/adaptive-card.json", "type": "AdaptiveCard", "version": "1.2", "body": body},
	}}}
}

func post(address, authorization string, payload any) error {
	body, err := json.Marshal(payload)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(context.Background(), http.MethodPost, address, bytes.NewReader(body))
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
	return response.Body.Close()
}

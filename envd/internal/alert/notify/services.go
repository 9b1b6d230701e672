package notify

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"homeostat/envd/internal/alert"
	"homeostat/envd/internal/alert/notify/relay"
	"homeostat/envd/internal/alert/outbox"
	"homeostat/envd/internal/incident"
	"homeostat/internal/exchange/evidence"
	"homeostat/internal/mail"
	"homeostat/internal/mail/retry"
	"homeostat/internal/series"
	"homeostat/internal/text/plaintext"
	"homeostat/internal/units"
	"homeostat/internal/unprivileged"
)

// Notify is one [[notify]] table: a chat or pager service, a webhook, or a command.
type Notify struct {
	Endpoint
	// Command is a program and its arguments, as a list, or as one string of words.
	Command any    `toml:"command"`
	Timeout string `toml:"timeout"`
	// Name is for status. With none, one is made up that gives nothing away.
	Name        string              `toml:"name"`
	Severities  []evidence.Severity `toml:"severities"`
	Observables []string            `toml:"observables"`
}

func checkService(address string) error {
	_, err := relay.Scheme(address)
	return err
}

// words returns none if Command is of the wrong type.
func (n Notify) words() (words []string) {
	if line, ok := n.Command.(string); ok {
		return strings.Fields(line)
	}
	list, _ := n.Command.([]any)
	for _, item := range list {
		word, ok := item.(string)
		if words = append(words, word); !ok {
			return nil
		}
	}
	return words
}

func (n Notify) timeout() (time.Duration, error) {
	return units.ParseDuration(cmp.Or(n.Timeout, "30s"))
}

// Problems implements Table.
func (n Notify) Problems() map[string]error {
	problems := n.problems(checkService)
	if n.inUse() == (n.Command != nil) {
		problems["url"] = errors.New("give one of url, url_file and command")
	} else if words := n.words(); n.Command != nil && (len(words) == 0 || !filepath.IsAbs(words[0])) {
		problems["command"] = errors.New(`give a program's absolute path and its arguments, as in ["/usr/local/bin/page", "ops"]; no shell reads it`)
	}
	if limit, err := n.timeout(); err != nil || limit <= 0 {
		problems["timeout"] = cmp.Or(err, errors.New("use more than zero"))
	}
	for _, s := range n.Severities {
		if s != evidence.Critical && s != evidence.Warning {
			problems["severities"] = fmt.Errorf(`%q is not "critical" or "warning"`, s)
		}
	}
	for _, glob := range n.Observables {
		if err := series.CheckGlob(glob); err != nil {
			problems["observables"] = err
		}
	}
	return problems
}

// CheckFiles implements Table.
func (n Notify) CheckFiles() error {
	if words := n.words(); len(words) > 0 {
		if _, err := exec.LookPath(words[0]); err != nil {
			return fmt.Errorf("command: %w", err)
		}
	}
	return n.checkFiles(checkService)
}

// Destinations implements Table.
func (n Notify) Destinations(o Origin) []Destination {
	kind, _ := relay.Scheme(n.URL)
	// A queue stays with its table wherever that stands in the file.
	identity := sha256.Sum256(fmt.Append(nil, n.URL, n.URLFile, n.Command))
	to := Destination{Name: "notify " + cmp.Or(n.Name, fmt.Sprintf("%s-%x", cmp.Or(kind, "table"), identity[:2])), Filter: alert.Filter{Severities: n.Severities}}
	if to.Kind = "command"; n.Command == nil {
		to.Kind = n.kind()
	}
	for _, glob := range n.Observables {
		to.Observables = append(to.Observables, strings.ToLower(glob))
	}
	to.Deliver = func(ctx context.Context, item outbox.Item) ([]string, error) {
		limit, _ := n.timeout()
		if n.Command == nil {
			return n.send(ctx, o, item)
		}
		_, err := run(ctx, n.words(), o.document(ctx, item.Notice), limit)
		return nil, err
	}
	return []Destination{to}
}

// kind is the service, or http for any other server, or nothing if that cannot be told.
func (e Endpoint) kind() string {
	address, _ := e.address()
	scheme, _ := relay.Scheme(address)
	if scheme == "https" {
		return "http"
	}
	return scheme
}

// send gives a service its own form, and any other server the notice as JSON. Where the URL names several chats,
// it returns those that it reached, and one that fails costs the others nothing.
func (e Endpoint) send(ctx context.Context, o Origin, item outbox.Item) (reached []string, failure error) {
	n := item.Notice
	address, err := e.address()
	if err != nil {
		return nil, err
	}
	scheme, err := relay.Scheme(address)
	if err != nil {
		return nil, fmt.Errorf("url: %w", err)
	}
	if strings.HasPrefix(scheme, "http") {
		_, err = e.request(ctx, address, o.document(ctx, n))
		return nil, err
	}
	if n.Incident == "" && (scheme == "pagerduty" || scheme == "opsgenie") { // Nothing would resolve a full outbox's digest.
		return nil, nil
	}
	token, err := secret("token_file", e.TokenFile)
	if err != nil {
		return nil, err
	}
	l := o.compose(ctx, n)
	key := sha256.Sum256([]byte(o.Host + " " + cmp.Or(n.Incident, n.ID)))
	message := relay.Message{
		Token: token, ID: n.ID, Title: defuse(l.subject), Text: l.brief(defuse), Host: o.Host, Key: fmt.Sprintf("homeostat-%x", key[:12]),
		Critical: n.Severity == evidence.Critical, Closes: n.Closes, Regraded: n.Kind == incident.Escalated || n.Kind == incident.Eased,
	}
	urls := relay.Split(address)
	for i, each := range urls {
		// A chat goes by a digest of its name, which outlasts an edit of the list or of the token, and gives nothing away.
		_, name, _ := strings.Cut(each, "?")
		chat := fmt.Sprintf("chat %.4x", sha256.Sum256([]byte(name)))
		if slices.Contains(item.Reached, chat) {
			continue
		}
		if len(urls) > 1 && item.WouldOvertake(chat) { // A chat shows messages as they come, so its last word would be stale.
			failure = fmt.Errorf("chat %d has yet to take an earlier alert", i+1)
			continue
		}
		message.URL = each
		switch err := o.relay(ctx, scheme, message); {
		case len(urls) == 1:
			return nil, err
		case err == nil:
			reached = append(reached, chat)
		case errors.As(err, new(retry.LaterError)): // The limit is the account's.
			return reached, err
		case failure == nil || errors.Is(failure, mail.ErrRefused): // The notice is given up only if no chat may yet take it.
			failure = fmt.Errorf("chat %d: %w", i+1, err)
		}
	}
	return reached, failure
}

func (o Origin) relay(ctx context.Context, scheme string, m relay.Message) error {
	output, err := run(ctx, o.Relay, m, httpTimeout)
	var answer relay.Answer
	if err == nil {
		err = json.Unmarshal(output, &answer)
	}
	secrets := m.URL + "/" + m.Token
	if err != nil {
		return fmt.Errorf("%s: %s", scheme, relay.Redact(err.Error(), secrets))
	}
	return failureOf(answer, secrets)
}

var (
	lookalikes = strings.NewReplacer("@", "＠", "<", "‹", ">", "›", "&", "＆", "*", "∗", "~", "∼", "`", "'", "|", "¦", `\`, "＼", "](", "] (")
	// An underscore within a word is never markup.
	looseUnderscores = regexp.MustCompile(`\b_+|_+\b|__+`)
)

// defuse leaves nothing that a chat service takes for a mention or for markup. They have no escape in common.
func defuse(text string) string {
	return looseUnderscores.ReplaceAllStringFunc(lookalikes.Replace(text), func(run string) string { return strings.Repeat("＿", len(run)) })
}

// run gives a program some JSON, with no shell and no capabilities, and returns what it printed.
func run(ctx context.Context, words []string, input any, limit time.Duration) ([]byte, error) {
	encoded, err := json.Marshal(input)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	output, complaints := &plaintext.Capped{Limit: 64 << 10}, &plaintext.Capped{Limit: 300}
	cmd := unprivileged.Command(ctx, words[0], words[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(append(encoded, '\n')), output, complaints
	if err = unprivileged.Start(cmd); err == nil {
		err = unprivileged.Wait(cmd)
	}
	if err != nil && ctx.Err() != nil {
		return nil, fmt.Errorf("no answer within %s", units.FormatDuration(limit))
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w: %q", filepath.Base(words[0]), err, bytes.TrimSpace(complaints.Text))
	}
	return output.Text, nil
}

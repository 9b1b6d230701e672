package schedule

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/state"
	"homeostat/internal/mail"
	"homeostat/internal/mail/retry"
	"homeostat/internal/state/filelock"
	"homeostat/internal/state/statedir"
)

// MailSettings reads smtpserver, EmailTo and their like, for mail other than a run's. list gives the
// members of a control variable. The problems are warnings, and leave the settings unconfigured.
func MailSettings(list func(name string) []rule.Value, host string) (mail.Settings, []rule.Problem) {
	r := settingsReader{control: list}
	settings := r.mail(host)
	return settings, r.problems
}

// SendMail is mail.Send, with errors that name settings as a policy does. A policy cannot set the greeting.
func SendMail(ctx context.Context, s mail.Settings, m mail.Message) (reached []string, err error) {
	reached, err = mail.Send(ctx, s, m)
	return reached, mail.Reword(err, strings.NewReplacer(
		"mail.server", "smtpserver", "mail.from", "EmailFrom", `mail.tls = "none"`, "SmtpTLS = ( none )", "mail.tls", "SmtpTLS",
		"mail.ca_file", "SmtpCAFile", "mail.username", "SmtpUser", "mail.password_file", "SmtpPasswordFile",
		"set mail.helo to this host's full name", "give this host a full name", "another mail.helo", "a full host name",
	))
}

const maxLetterBytes = 256 << 10

// message is the mail about one run.
type message struct {
	Date    time.Time `json:"date"`
	Subject string    `json:"subject"`
	Text    string    `json:"text"`
	retry.Progress
}

func compose(run Run, host string, maxLines int) message {
	subject := "scheduled run"
	if len(run.Anomalies) > 0 {
		subject = "run for " + run.Anomalies[0]
		if more := len(run.Anomalies) - 1; more > 0 {
			subject += fmt.Sprintf(" and %d more", more)
		}
	}
	switch {
	case run.LastGood:
		subject = "the policy is broken; the last good one is running"
	case run.Failed:
		subject += " failed"
	}

	var text strings.Builder
	shown, total := 0, strings.Count(run.Output, "\n")
	for line := range strings.Lines(run.Output) {
		if shown == maxLines || text.Len()+len(line) > maxLetterBytes {
			break
		}
		text.WriteString(line)
		shown++
	}
	if shown < total {
		fmt.Fprintf(&text, "\n[%d of %d lines are shown]\n", shown, total)
		if run.OutputFile != "" {
			fmt.Fprintf(&text, "All of it is in %s on %s.\n", run.OutputFile, host)
		}
	}
	return message{Date: run.Time, Subject: fmt.Sprintf("envagent on %s: %s", host, subject), Text: text.String()}
}

const (
	maxMessages = 20
	// messageLife is how long a mail is tried for.
	messageLife = 48 * time.Hour
	// retryGap spares a failing server, and keeps runs from queueing up behind one that stalls.
	retryGap = 30 * time.Second
)

// outbox is what is stored between runs.
type outbox struct {
	// Last is the SHA-256 of the last run's output, or empty if there was nobody to send it to.
	Last     string                `json:"last"`
	Messages retry.Queue[*message] `json:"letters,omitempty"`
}

func (o outbox) text() string {
	data, _ := json.Marshal(o) // It has only strings and times.
	return string(data)
}

// mailer mails each output that differs from the one before, and keeps trying while the server is away.
type mailer struct {
	dirs statedir.Dirs
	name string
	now  func() time.Time

	mutex sync.Mutex
	// unsaved stands in for the file while that cannot be written: a full disk is worth a mail.
	unsaved  *outbox
	failedAt time.Time
	failure  error
}

// submit returns what became of the mail about this output, as Run.Mail has it.
func (p *mailer) submit(ctx context.Context, s mail.Settings, output string, l message) (status string, err error) {
	digest := fmt.Sprintf("%x", sha256.Sum256([]byte(output)))
	err = p.update(func(box *outbox, save func()) error {
		switch {
		case output == "" || !s.Configured():
			box.Last = ""
		case digest == box.Last:
			status = "unchanged"
		default:
			box.Last, box.Messages, status = digest, append(box.Messages, &l), "queued"
			save()
		}
		err := p.deliver(ctx, s, box)
		if status == "queued" && !slices.Contains(box.Messages, &l) {
			status = "sent"
		}
		return err
	})
	return status, err
}

// retry sends the messages that are waiting.
func (p *mailer) retry(ctx context.Context, s mail.Settings) error {
	return p.update(func(box *outbox, _ func()) error { return p.deliver(ctx, s, box) })
}

// deliver leaves in the box the messages that should be tried again.
func (p *mailer) deliver(ctx context.Context, s mail.Settings, box *outbox) (err error) {
	waiting := box.Messages[max(0, len(box.Messages)-maxMessages):]
	waiting = slices.DeleteFunc(slices.Clone(waiting), func(l *message) bool { return l == nil || p.now().Sub(l.Date) > messageLife })
	if dropped := len(box.Messages) - len(waiting); dropped > 0 {
		err = fmt.Errorf("gave up on %d of the mails that were waiting; the runs' output is still in %s/outputs", dropped, p.dirs.Agent)
	}
	if box.Messages = waiting; !s.Configured() || len(waiting) == 0 {
		return err
	}
	backoff := retry.Backoff{First: retryGap, Last: retryGap}
	if p.now().Sub(p.failedAt).Abs() < backoff.After(p.failure) {
		return errors.Join(err, p.failure)
	}
	p.failure = nil
	for i, l := range slices.Clone(waiting) {
		reached, failure := SendMail(ctx, s, mail.Message{
			To: s.To, Reached: l.Reached, Subject: l.Subject, Text: l.Text, Date: l.Date, ID: fmt.Sprintf("run.%d", l.Date.UnixNano()),
		})
		switch left := box.Messages.Settle(l, reached, failure); {
		case left && failure != nil:
			err = errors.Join(err, fmt.Errorf("mail was refused for good; the run's output is still in %s/outputs: %w", p.dirs.Agent, failure))
		case !left && !l.BadAddress:
			p.failure, p.failedAt = fmt.Errorf("mail is not sent yet, and will be tried again: %w", failure), p.now()
			return errors.Join(err, p.failure)
		case !left && i == len(waiting)-1:
			err = errors.Join(err, fmt.Errorf("mail is not sent yet, and will be tried again: %w", failure))
		}
	}
	return err
}

// update lets one goroutine of one process at a time change the outbox. change may save early.
func (p *mailer) update(change func(box *outbox, save func()) error) error {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	// Not the agent's folder, whose lock must never wait for a mail server.
	if path, err := outputsFolder(p.dirs); err == nil {
		if folder, err := os.Open(path); err == nil {
			defer folder.Close()
			_ = filelock.Wait(folder) // Without it, a mail may at worst go twice.
		}
	}
	file := state.File[outbox]{Dirs: p.dirs, Name: p.name, Version: 1, MaxBytes: 64 << 20}
	box, unread := file.Load()
	stored := box.text()
	if unread != nil {
		stored, unread = "", fmt.Errorf("mail that was waiting may be lost, and the last may come again: %w", unread)
	}
	if p.unsaved != nil {
		box = *p.unsaved
	}
	var unwritten error
	save := func() {
		if p.unsaved, unwritten = nil, nil; box.text() == stored {
			return
		}
		if unwritten = file.Write(box); unwritten != nil {
			p.unsaved = &box
			return
		}
		stored = box.text()
	}
	err := change(&box, save)
	save()
	return errors.Join(unread, err, unwritten)
}

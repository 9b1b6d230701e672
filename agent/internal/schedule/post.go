package schedule

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"homeostat/agent/internal/state"
	"homeostat/internal/mail"
	"homeostat/internal/state/filelock"
	"homeostat/internal/state/statedir"
)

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
	Last     string    `json:"last"`
	Messages []message `json:"letters,omitempty"`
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
			box.Last, box.Messages, status = digest, append(box.Messages, l), "queued"
			save()
		}
		err := p.deliver(ctx, s, box)
		if status == "queued" && !slices.ContainsFunc(box.Messages, func(waiting message) bool { return waiting.Date.Equal(l.Date) }) {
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
	waiting = slices.DeleteFunc(slices.Clone(waiting), func(l message) bool { return p.now().Sub(l.Date) > messageLife })
	if dropped := len(box.Messages) - len(waiting); dropped > 0 {
		err = fmt.Errorf("gave up on %d of the mails that were waiting; the runs' output is still in %s/outputs", dropped, p.dirs.Agent)
	}
	if box.Messages = waiting; !s.Configured() || len(waiting) == 0 {
		return err
	}
	gap := retryGap
	if errors.Is(p.failure, mail.ErrDenied) {
		gap = time.Hour // Servers ban a client that keeps trying a wrong password.
	}
	if p.failure != nil && p.now().Sub(p.failedAt).Abs() < gap {
		return errors.Join(err, p.failure)
	}
	box.Messages, p.failure = nil, nil
	for i, l := range waiting {
		reached, failure := SendMail(ctx, s, mail.Message{
			To: s.To, Reached: l.Reached, Subject: l.Subject, Text: l.Text, Date: l.Date, ID: fmt.Sprintf("run.%d", l.Date.UnixNano()),
		})
		if failure == nil {
			continue
		}
		if errors.Is(failure, mail.ErrRefused) {
			err = errors.Join(err, fmt.Errorf("mail was refused for good; the run's output is still in %s/outputs: %w", p.dirs.Agent, failure))
			continue
		}
		l.Reached = slices.Compact(slices.Sorted(slices.Values(slices.Concat(l.Reached, reached))))
		box.Messages = append(box.Messages, l)
		failure = fmt.Errorf("mail is not sent yet, and will be tried again: %w", failure)
		if !errors.Is(failure, mail.ErrRecipient) {
			box.Messages = append(box.Messages, waiting[i+1:]...)
			p.failure, p.failedAt = failure, p.now()
			return errors.Join(err, failure)
		}
		if i == len(waiting)-1 {
			err = errors.Join(err, failure)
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
	stored := fmt.Sprint(box)
	if unread != nil {
		stored, unread = "", fmt.Errorf("mail that was waiting may be lost, and the last may come again: %w", unread)
	}
	if p.unsaved != nil {
		box = *p.unsaved
	}
	var unwritten error
	save := func() {
		if p.unsaved, unwritten = nil, nil; fmt.Sprint(box) == stored {
			return
		}
		if unwritten = file.Write(box); unwritten != nil {
			p.unsaved = &box
			return
		}
		stored = fmt.Sprint(box)
	}
	err := change(&box, save)
	save()
	return errors.Join(unread, err, unwritten)
}

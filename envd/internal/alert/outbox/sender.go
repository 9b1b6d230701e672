package outbox

import (
	"context"
	"errors"
	"slices"
	"time"

	"homeostat/internal/mail"
	"homeostat/internal/mail/retry"
)

// closeGrace lets a delivery under way finish, so that a restart does not repeat it.
const closeGrace = 2 * time.Second

// Deliver tries once, within a deadline of its own. With an error it may still have reached some recipients.
type Deliver func(ctx context.Context, item Item) (reached []string, err error)

// Refusal is the latest notice that a destination refused for good, and that was given up.
type Refusal struct {
	// Count is of all such since the settings were last read.
	Count int
	Time  time.Time
	Err   error
	// Standing is true until a later notice gets through.
	Standing bool
}

// sender is the goroutine of one destination. The box's mutex guards deliver, failure and refusal.
type sender struct {
	deliver Deliver
	failure error
	refusal Refusal

	woken, stopping, done chan struct{}
	abort                 context.CancelFunc
}

func (s *sender) wake() {
	if s != nil {
		select {
		case s.woken <- struct{}{}:
		default:
		}
	}
}

// Connect says how to deliver to each destination from now on, and tries at once. The notices of any other wait.
func (b *Box) Connect(destinations map[string]Deliver) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for name := range destinations {
		if b.senders[name] == nil {
			ctx, abort := context.WithCancel(context.Background())
			b.senders[name] = &sender{woken: make(chan struct{}, 1), stopping: make(chan struct{}), done: make(chan struct{}), abort: abort}
			go b.run(ctx, name, b.senders[name])
		}
	}
	for name, s := range b.senders {
		s.deliver, s.failure, s.refusal = destinations[name], nil, Refusal{}
		s.wake()
	}
}

// run tries again early for a reload or a new notice, unless the server has asked it to wait.
func (b *Box) run(ctx context.Context, destination string, s *sender) {
	defer close(s.done)
	backoff := retry.Backoff{First: time.Second, Last: 5 * time.Minute}
	var due <-chan time.Time
	for woken := s.woken; ; {
		select {
		case <-s.stopping:
			return
		case <-woken:
		case <-due:
		}
		err := b.tryNext(ctx, destination, s)
		due, woken = nil, s.woken
		if wait := backoff.After(err); wait > 0 {
			due = time.After(wait)
		}
		if errors.As(err, new(retry.LaterError)) {
			woken = nil
		}
	}
}

// tryNext makes one try, and wakes the sender again unless it should back off.
func (b *Box) tryNext(ctx context.Context, destination string, s *sender) error {
	b.mutex.Lock()
	item, deliver := b.Queues[destination].Next((*Item).waitsFor), s.deliver
	select {
	case <-s.woken: // This try answers what has woken it meanwhile.
	default:
	}
	if item == nil || deliver == nil {
		b.mutex.Unlock()
		return nil
	}
	tried := *item
	for _, other := range b.Queues[destination][:slices.Index(b.Queues[destination], item)] {
		if id := other.Notice.Incident; id != "" && id == item.Notice.Incident {
			tried.earlier = append(tried.earlier, other.Reached)
		}
	}
	b.mutex.Unlock()
	reached, err := deliver(ctx, tried)

	b.mutex.Lock()
	queue := b.Queues[destination]
	queue.Settle(item, reached, err)
	b.Queues[destination] = queue
	if err == nil {
		s.refusal.Standing = false
	} else if errors.Is(err, mail.ErrRefused) {
		s.refusal, err = Refusal{Count: s.refusal.Count + 1, Time: item.Notice.Time, Err: err, Standing: true}, nil
	}
	s.failure = err
	progress := err == nil || len(reached) > 0
	if progress || item.BadAddress && queue.Next((*Item).waitsFor).Tries == 0 {
		s.wake()
	}
	b.unsaved = b.unsaved || progress
	b.mutex.Unlock()
	if progress {
		_ = b.Save() // The owner's next Save tries again, and reports it.
	}
	return err
}

// waitsFor keeps an incident's notices in order until the earlier has reached someone. Another
// severity may have other recipients, so it does not wait for a bad address.
func (item *Item) waitsFor(earlier *Item) bool {
	n, before := &item.Notice, &earlier.Notice
	return n.Incident != "" && n.Incident == before.Incident && len(earlier.Reached) == 0 &&
		(n.Severity == before.Severity || !earlier.BadAddress)
}

// Close stops the senders. Call it once, not beside Connect, and Save after it.
func (b *Box) Close() {
	for _, s := range b.senders {
		close(s.stopping)
		defer time.AfterFunc(closeGrace, s.abort).Stop()
	}
	for _, s := range b.senders {
		<-s.done
		s.abort()
	}
}

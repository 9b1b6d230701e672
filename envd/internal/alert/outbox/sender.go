package outbox

import (
	"context"
	"errors"
	"slices"
	"time"

	"homeostat/internal/mail"
)

const (
	// closeGrace lets a delivery under way finish, so that a restart does not repeat it.
	closeGrace = 2 * time.Second
	// deniedRetry is the wait after a refused login, unless a reload or a new notice comes first.
	// Servers ban a client that keeps trying.
	deniedRetry = time.Hour
)

// Deliver tries once, within a deadline of its own. With an error it may still have reached some recipients.
type Deliver func(ctx context.Context, item Item) (reached []string, err error)

// LaterError is the failure of a server that has said when to try again. Nothing is sent to it before that, or an hour.
type LaterError struct {
	Err  error
	Wait time.Duration
}

func (e LaterError) Error() string { return e.Err.Error() }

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

func (b *Box) run(ctx context.Context, destination string, s *sender) {
	defer close(s.done)
	var retry <-chan time.Time
	for wait := b.firstRetry; ; {
		select {
		case <-s.stopping:
			return
		case <-s.woken:
		case <-retry:
		}
		retry = nil
		err := b.tryNext(ctx, destination, s)
		switch later, throttled := errors.AsType[LaterError](err); {
		case throttled:
			select {
			case <-s.stopping:
			case <-time.After(min(max(later.Wait, b.firstRetry), deniedRetry)):
				s.wake()
			}
		case err == nil:
			wait = b.firstRetry
		case errors.Is(err, mail.ErrDenied):
			retry = time.After(deniedRetry)
		default:
			retry, wait = time.After(wait), min(2*wait, b.lastRetry)
		}
	}
}

// tryNext makes one try, and wakes the sender again unless it should back off.
func (b *Box) tryNext(ctx context.Context, destination string, s *sender) error {
	b.mutex.Lock()
	item, deliver := next(b.Queues[destination]), s.deliver
	select {
	case <-s.woken: // This try answers what has woken it meanwhile.
	default:
	}
	b.mutex.Unlock()
	if item == nil || deliver == nil {
		return nil
	}
	reached, err := deliver(ctx, *item) // Only this goroutine changes an item.

	b.mutex.Lock()
	item.tries, item.Reached, item.badAddress = item.tries+1, append(item.Reached, reached...), errors.Is(err, mail.ErrRecipient)
	if err == nil {
		s.refusal.Standing = false
	} else if errors.Is(err, mail.ErrRefused) {
		s.refusal, err = Refusal{Count: s.refusal.Count + 1, Time: item.Notice.Time, Err: err, Standing: true}, nil
	}
	if s.failure = err; err == nil {
		b.Queues[destination] = slices.DeleteFunc(b.Queues[destination], func(other *Item) bool { return other == item })
	}
	progress := err == nil || len(reached) > 0
	if progress || item.badAddress && next(b.Queues[destination]).tries == 0 {
		s.wake()
	}
	b.unsaved = b.unsaved || progress
	b.mutex.Unlock()
	if progress {
		_ = b.Save() // The owner's next Save tries again, and reports it.
	}
	return err
}

// next is the least tried item that waits for no other, so that one which is always refused holds up only its incident.
func next(queue []*Item) (best *Item) {
	for i, item := range queue {
		if (best == nil || item.tries < best.tries) && !slices.ContainsFunc(queue[:i], item.waitsFor) {
			best = item
		}
	}
	return best
}

// waitsFor keeps an incident's notices in order until the earlier has reached someone. Another
// severity may have other recipients, so it does not wait for a bad address.
func (item *Item) waitsFor(earlier *Item) bool {
	n, before := &item.Notice, &earlier.Notice
	return n.Incident != "" && n.Incident == before.Incident && len(earlier.Reached) == 0 &&
		(n.Severity == before.Severity || !earlier.badAddress)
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

package outbox

import (
	"context"
	"slices"
	"time"
)

// closeGrace lets a delivery under way finish, so that a restart does not repeat it.
const closeGrace = 2 * time.Second

// Deliver tries once, within a deadline of its own. With an error it may still have reached some recipients.
type Deliver func(ctx context.Context, item Item) (reached []string, err error)

// sender is the goroutine of one destination. The box's mutex guards deliver and failure.
type sender struct {
	deliver Deliver
	failure error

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

// Connect says how to deliver to a destination from now on, and tries at once. With nil, its notices wait.
func (b *Box) Connect(destination string, deliver Deliver) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	s := b.senders[destination]
	if s == nil {
		if deliver == nil {
			return
		}
		ctx, abort := context.WithCancel(context.Background())
		s = &sender{woken: make(chan struct{}, 1), stopping: make(chan struct{}), done: make(chan struct{}), abort: abort}
		b.senders[destination] = s
		go b.run(ctx, destination, s)
	}
	s.deliver, s.failure = deliver, nil
	s.wake()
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
		if tried, err := b.tryNext(ctx, destination, s); err != nil {
			retry, wait = time.After(wait), min(2*wait, b.lastRetry)
		} else if wait = b.firstRetry; tried {
			s.wake()
		}
	}
}

func (b *Box) tryNext(ctx context.Context, destination string, s *sender) (tried bool, err error) {
	b.mutex.Lock()
	item, deliver := next(b.Queues[destination]), s.deliver
	b.mutex.Unlock()
	if item == nil || deliver == nil {
		return false, nil
	}
	reached, err := deliver(ctx, *item) // Only this goroutine changes an item.

	b.mutex.Lock()
	item.tries, item.Reached = item.tries+1, append(item.Reached, reached...)
	if s.failure = err; err == nil {
		b.Queues[destination] = slices.DeleteFunc(b.Queues[destination], func(other *Item) bool { return other == item })
	}
	progress := err == nil || len(reached) > 0
	b.unsaved = b.unsaved || progress
	b.mutex.Unlock()
	if progress {
		_ = b.Save() // The owner's next Save tries again, and reports it.
	}
	return true, err
}

// next is the least tried item, so that one which is always refused holds up no other. An item
// still waits for an earlier one of its incident, unless that has reached someone.
func next(queue []*Item) (best *Item) {
	blocked := map[string]bool{}
	for _, item := range queue {
		thread := item.Notice.Incident + string(item.Notice.Severity)
		if !blocked[thread] && (best == nil || item.tries < best.tries) {
			best = item
		}
		blocked[thread] = blocked[thread] || item.Notice.Incident != "" && len(item.Reached) == 0
	}
	return best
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

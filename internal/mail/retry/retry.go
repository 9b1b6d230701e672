// Package retry is the queue of messages that are tried until they are delivered: which is next, what a try leaves
// in the queue, and how long to wait. The daemon's alerts and the agent's mail both use it, each with its own file.
package retry

import (
	"errors"
	"slices"
	"time"

	"homeostat/internal/mail"
)

// longestWait follows a refused login, since servers ban a client that keeps trying. It also bounds a server's own wish.
const longestWait = time.Hour

// Progress is how far a message has got. A queue's items embed it.
type Progress struct {
	// Reached are the recipients who have it already.
	Reached []string `json:"reached,omitempty"`
	// Tries counts those since the queue was read.
	Tries int `json:"-"`
	// BadAddress is true if the latest try failed only for a recipient.
	BadAddress bool `json:"-"`
}

func (p *Progress) progress() *Progress { return p }

// Item is a pointer to a struct that embeds Progress.
type Item interface {
	comparable
	progress() *Progress
}

// Queue holds the messages for one destination, oldest first.
type Queue[T Item] []T

// Next returns the least tried item, so that one which always fails holds up no other, or nil. If waitsFor is
// given, an item that waits for an earlier one is passed over.
func (q Queue[T]) Next(waitsFor func(item, earlier T) bool) (best T) {
	var none T
	for i, item := range q {
		waits := waitsFor != nil && slices.ContainsFunc(q[:i], func(earlier T) bool { return waitsFor(item, earlier) })
		if !waits && (best == none || item.progress().Tries < best.progress().Tries) {
			best = item
		}
	}
	return best
}

// Settle records a try. The item leaves the queue if it was delivered, or refused for good.
func (q *Queue[T]) Settle(item T, reached []string, err error) (left bool) {
	p := item.progress()
	p.Tries, p.BadAddress = p.Tries+1, errors.Is(err, mail.ErrRecipient)
	p.Reached = slices.Compact(slices.Sorted(slices.Values(slices.Concat(p.Reached, reached))))
	if left = err == nil || errors.Is(err, mail.ErrRefused); left {
		*q = slices.DeleteFunc(*q, func(other T) bool { return other == item })
	}
	return left
}

// LaterError is the failure of a server that has said when to try again.
type LaterError struct {
	Err  error
	Wait time.Duration
}

func (e LaterError) Error() string { return e.Err.Error() }

// Backoff doubles the wait after each failure, from First up to Last.
type Backoff struct {
	First, Last time.Duration
	wait        time.Duration
}

// After returns how long to wait after a try that ended with err.
func (b *Backoff) After(err error) time.Duration {
	switch later, throttled := errors.AsType[LaterError](err); {
	case throttled:
		return min(max(later.Wait, b.First), longestWait)
	case errors.Is(err, mail.ErrDenied):
		return longestWait
	case err == nil:
		b.wait = 0
	default:
		b.wait = min(max(2*b.wait, b.First), b.Last)
	}
	return b.wait
}

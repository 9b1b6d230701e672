package recorder

import (
	"context"
	"slices"
	"time"

	"homeostat/internal/exchange/evidence"
	"homeostat/internal/series"
)

const (
	// normalEvery is how often the commands of a calm host are noted.
	normalEvery = time.Hour
	// regrowth is how much an episode must grow to be looked at again.
	regrowth = 1.25
	// leastCharge is the least that a look is taken to cost, so that a small host is not looked at all the time.
	leastCharge = 30 * time.Millisecond
)

// Some observable is nearly always at dev2, so those looks get little time, and cannot use up that of serious ones.
var (
	slightAllowance  = allowance{oneIn: 10_000, most: 300 * time.Millisecond}
	seriousAllowance = allowance{oneIn: 200, most: 10 * time.Second}
)

// Inspector is what is needed of sensors.Inspector.
type Inspector interface {
	NoteNormal(ctx context.Context, now time.Time)
	Look(ctx context.Context, now time.Time, observables []series.Observable) (found map[string]*evidence.Processes, busy time.Duration, err error)
}

// allowance lets looks take one part in oneIn of the time, and save up the most.
type allowance struct {
	oneIn       int
	most, spent time.Duration
}

func (a *allowance) earn(elapsed time.Duration) {
	a.spent = max(0, a.spent-elapsed/time.Duration(a.oneIn))
}
func (a *allowance) left() bool { return a.spent < a.most }

// looker decides when to look at processes, one look at a time, and runs it in the background.
type looker struct {
	inspector       Inspector
	ctx             context.Context
	cancel          context.CancelFunc
	slight, serious allowance
	untilNormal     time.Duration

	// done is nil unless something is under way. Until it is closed, look belongs to that.
	done chan struct{}
	look *look
	// queued began while something was under way, the latest at queuedAt. Their look follows it at once.
	queued   []*record
	queuedAt time.Time
}

type look struct {
	// departures are those of the records in the sample that began the look.
	departures map[*record]float64
	// followed are looked at only for their present suspects, and keep the evidence of their peaks.
	followed []*record
	payer    *allowance

	found map[string]*evidence.Processes
	busy  time.Duration
	err   error
}

// consider takes the records that are odd in this sample, and returns those that it has changed.
func (l *looker) consider(now time.Time, interval time.Duration, odd []*record, calm bool) (changed []*record) {
	l.slight.earn(interval)
	l.serious.earn(interval)
	l.untilNormal -= interval
	payer, asked := l.payer(odd)
	switch {
	case l.done != nil && payer != nil:
		return l.queue(now, asked)
	case l.done != nil:
	case payer != nil:
		return l.start(now, odd, payer)
	case calm && l.untilNormal <= 0:
		l.untilNormal = normalEvery
		l.run(func() { l.inspector.NoteNormal(l.ctx, now) })
	default:
		l.follow(now, odd)
	}
	for _, rec := range asked {
		if rec.Processes == nil && rec.Missing == "" && !rec.Looking {
			rec.Missing, changed = rationed, append(changed, rec)
		}
	}
	return changed
}

// queue marks the records that have had no look as waiting for one, so that readers wait too.
func (l *looker) queue(now time.Time, asked []*record) (changed []*record) {
	for _, rec := range asked {
		if rec.Processes == nil && !rec.Looking {
			rec.Looking, changed, l.queuedAt = true, append(changed, rec), now
		}
	}
	l.queued = append(l.queued, changed...)
	return changed
}

// startQueued begins the look that was waiting, or returns the records that will now get none.
func (l *looker) startQueued() (refused []*record) {
	queued, why := l.queued, rationed
	l.queued = nil
	if payer, _ := l.payer(queued); l.ctx.Err() != nil {
		why = interrupted
	} else if payer != nil {
		l.start(l.queuedAt, queued, payer)
		return nil
	}
	for _, rec := range queued {
		rec.Looking, rec.Missing = false, why
	}
	return queued
}

// payer returns the records that ask for a look, and the allowance that can pay for it, if any.
func (l *looker) payer(odd []*record) (payer *allowance, asked []*record) {
	for _, rec := range odd {
		if rec.Processes == nil || rec.Departure > regrowth*rec.looked {
			asked = append(asked, rec)
		}
	}
	switch {
	case l.serious.left() && slices.ContainsFunc(asked, (*record).Serious):
		return &l.serious, asked
	case l.slight.left() && len(asked) > 0:
		return &l.slight, asked
	}
	return nil, asked
}

// start shares one look among all the records that it would bring nearer their peaks.
func (l *looker) start(now time.Time, odd []*record, payer *allowance) (sharing []*record) {
	next := &look{departures: map[*record]float64{}, payer: payer}
	var observables []series.Observable
	for _, rec := range odd {
		if rec.Processes == nil || rec.Departure > rec.looked {
			rec.Looking, next.departures[rec] = true, rec.Departure
			sharing, observables = append(sharing, rec), append(observables, rec.Series)
		}
	}
	l.look = next
	l.run(func() { next.found, next.busy, next.err = l.inspector.Look(l.ctx, now, observables) })
	return sharing
}

// follow looks again while serious trouble lasts, since its culprit may change. It leaves half of the allowance for
// new trouble, and does not repeat the costly looks at open files.
func (l *looker) follow(now time.Time, odd []*record) {
	next := &look{payer: &l.serious}
	var observables []series.Observable
	for _, rec := range odd {
		if p := rec.Processes; p != nil && p.By != "" && p.By != evidence.Descriptors && p.On == "" && rec.Serious() && !rec.Harmless {
			next.followed, observables = append(next.followed, rec), append(observables, rec.Series)
		}
	}
	if len(observables) > 0 && l.serious.spent < l.serious.most/2 {
		l.look = next
		l.run(func() { next.found, next.busy, next.err = l.inspector.Look(l.ctx, now, observables) })
	}
}

func (l *looker) run(job func()) {
	done := make(chan struct{})
	l.done = done
	go func() {
		defer close(done)
		job()
	}()
}

// collect hands a finished look to its records, and returns them.
func (l *looker) collect() (changed []*record) {
	select {
	case <-l.done:
	default:
		return nil
	}
	finished := l.look
	if l.done, l.look = nil, nil; finished == nil {
		return l.startQueued()
	}
	finished.payer.spent += max(finished.busy, leastCharge)
	for _, rec := range finished.followed {
		rec.latest = finished.found[rec.Observable]
	}
	for rec, departure := range finished.departures {
		switch found := finished.found[rec.Observable]; {
		case found != nil:
			rec.Processes, rec.latest, rec.looked, rec.Missing = found, found, departure, ""
		case rec.Processes != nil:
		case l.ctx.Err() != nil:
			rec.Missing = interrupted
		case finished.err != nil:
			rec.Missing = finished.err.Error()
		}
		rec.Looking, changed = false, append(changed, rec)
	}
	return append(changed, l.startQueued()...)
}

// The reasons why an episode has no look.
const (
	rationed    = "no look was taken, as there had just been others"
	interrupted = "the daemon stopped during the look"
)

// stop gives a look that is going well the moment that it needs, and then cuts it short.
func (l *looker) stop() {
	const patience = 500 * time.Millisecond
	defer l.cancel()
	if l.done != nil {
		defer time.AfterFunc(patience, l.cancel).Stop()
		<-l.done
	}
}

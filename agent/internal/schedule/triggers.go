package schedule

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"homeostat/agent/internal/engine"
	"homeostat/agent/internal/engine/breaker"
	"homeostat/agent/internal/engine/culprit"
	"homeostat/agent/internal/engine/order"
	"homeostat/agent/internal/engine/response"
	"homeostat/agent/internal/state"
	"homeostat/internal/class/classexpr"
	"homeostat/internal/class/spelling"
	"homeostat/internal/class/timeclass"
	"homeostat/internal/exchange/evidence"
	"homeostat/internal/exchange/feed"
)

// minGap keeps a class that lasts five minutes, such as Min00_05, from starting five runs.
const minGap = 5 * time.Minute

// timetable decides when scheduled runs start.
type timetable struct {
	// last is the latest minute in which the schedule called for a run.
	last time.Time
	// waiting are the moments at which runs start, once their splay has passed.
	waiting []time.Time
}

// plan is called in each minute in which the schedule holds.
func (t *timetable) plan(now time.Time, delay time.Duration) {
	minute := now.Truncate(time.Minute)
	if gap := minute.Sub(t.last); gap >= 0 && gap < minGap { // It is negative if the clock was set back.
		return
	}
	t.last = minute
	t.waiting = append(t.waiting, now.Add(delay))
}

// startDue offers one start for all the runs that are due. If it is refused, one stays due.
func (t *timetable) startDue(now time.Time, start func() bool) {
	before := len(t.waiting)
	t.waiting = slices.DeleteFunc(t.waiting, func(at time.Time) bool { return !at.After(now) })
	if len(t.waiting) < before && !start() {
		t.waiting = append(t.waiting, now)
	}
}

// watchClock looks at the schedule once a minute, and at the policy's files and timers once a second.
func (s *Scheduler) watchClock(ctx context.Context, reload <-chan os.Signal) {
	var table timetable
	var minute time.Time
	triggers := s.newAlarms()
	for {
		now, l := s.Now(), s.current.Load()
		changed := l.files.changed()
		if changed {
			l = s.refresh(ctx)
		}
		if this := now.Truncate(time.Minute); changed || !this.Equal(minute) {
			// Settings may stand under guards, and what broke the policy may lie outside its files.
			if !changed && !minute.IsZero() && (l.broken != nil || l.needsEvaluation() || now.Hour() != minute.Hour()) {
				l = s.refresh(ctx)
			}
			if minute = this; s.scheduled(l) {
				table.plan(now, s.delay(l))
			}
			s.jobs.Go(func() { s.logOnce("mail", s.mailer.retry(ctx, l.mail)) })
		}
		started := false // One run serves both.
		start := func() bool { started = started || s.start(ctx, nil); return started }
		table.startDue(s.Now(), start)
		triggers.startDue(s.Now(), start)
		select {
		case <-ctx.Done():
			return
		case <-reload:
			s.refresh(ctx)
		case <-time.After(time.Second):
		}
	}
}

// needsEvaluation reports whether the schedule names a class that only the policy can work out.
func (l *loaded) needsEvaluation() bool {
	for _, member := range l.schedule {
		for _, class := range member.Classes() {
			if class.Name != "any" && !timeclass.Valid(class.Name) && !spelling.FromFeed(class.Name) {
				return true
			}
		}
	}
	return false
}

func (s *Scheduler) scheduled(l *loaded) bool {
	if l.none && s.canFetch() {
		return true
	}
	classes := l.classes
	if !l.needsEvaluation() {
		classes = s.Env().Classes
	}
	isSet := func(class string) bool {
		if spelling.FromFeed(class) {
			class = strings.ToLower(class)
		}
		return slices.Contains(classes, class)
	}
	return slices.ContainsFunc(l.schedule, func(member *classexpr.Expr) bool { return member.Holds(isSet) })
}

func (s *Scheduler) delay(l *loaded) time.Duration {
	if s.NoSplay {
		return 0
	}
	return engine.Splay(s.Host, l.splay)
}

// alarms starts a run when a rule with at= or every= falls due. Each moment gets one run: a rule
// that did not move its timer on, since its guard is false or it is gone, must not call again and again.
type alarms struct {
	timers order.Timers
	policy string
	file   stamps
	// set and answered are by the rules' names.
	set, answered map[string]time.Time
}

func (s *Scheduler) newAlarms() *alarms {
	// Each run tells of a file that it cannot read.
	return &alarms{timers: order.Timers{Dirs: s.Dirs, Warn: func(string) {}}, policy: state.PolicyID(s.Policy)}
}

// startDue offers one start for all the rules that are due. If it is refused, they stay due.
func (a *alarms) startDue(now time.Time, start func() bool) {
	if a.file == nil || a.file.changed() {
		a.file = stampAll([]string{a.timers.Path()})
		a.set, _ = a.timers.Alarms(a.policy, now)
	}
	due, news := maps.Clone(a.set), false
	maps.DeleteFunc(due, func(_ string, at time.Time) bool { return at.After(now) })
	for name, at := range due {
		news = news || !a.answered[name].Equal(at)
	}
	if !news || start() {
		a.answered = due
	}
}

const (
	// A class is noticed within pollInterval, and its run starts within anomalyGap of that.
	pollInterval = 250 * time.Millisecond
	anomalyGap   = 500 * time.Millisecond
	// rereadInterval bounds how long a feed is taken to be unchanged.
	rereadInterval = 10 * time.Second
)

// onsets collects the anomalies that have begun, until a run answers them.
type onsets struct {
	present, unanswered []string
	lastRun             time.Time
}

// note takes the anomalies of this moment. One that ended before its run could start needs none.
func (o *onsets) note(present []string) {
	o.unanswered = slices.DeleteFunc(slices.Clone(present), func(class string) bool {
		return slices.Contains(o.present, class) && !slices.Contains(o.unanswered, class)
	})
	o.present = present
}

func (o *onsets) startDue(now time.Time, start func(anomalies []string) bool) {
	if len(o.unanswered) > 0 && now.Sub(o.lastRun).Abs() >= anomalyGap && start(o.unanswered) {
		o.unanswered, o.lastRun = nil, now
	}
}

// anomalies picks the named classes that are worth a run of their own.
func anomalies(named []string, holds breaker.Holds) []string {
	// X_normal is also unset when the daemon has stopped, and that is no news of X.
	found := slices.DeleteFunc(breaker.Causes(named, holds), func(cause string) bool {
		return strings.HasPrefix(cause, "!") && !holds(feed.EnvdFresh)
	})
	for _, name := range named {
		if class, _ := feed.ParseClass(name); class.Entropy && class.Kind != feed.Medium && holds(name) {
			found = append(found, name)
		}
	}
	return found
}

// loop is what the scheduler knows of culprits and countermeasures.
type loop struct {
	evidence  culprit.Evidence
	responses []response.Response
	current   []string
}

// reasons returns a word for each thing that calls for a run besides an anomaly's onset: a new culprit, a rule that may
// try again, a countermeasure that is due to end, and an outcome that sets classes. Each word gets one run.
func (s *Scheduler) reasons(l *loaded, seen loop, now time.Time) []string {
	isCurrent := func(class string) bool { return slices.Contains(seen.current, class) }
	answered, reasons := breaker.Breaker{Dirs: s.Dirs}.Pending(isCurrent, now)
	for _, name := range l.culprits {
		if c, err := seen.evidence.Find(name, answered, now); err == nil {
			// A culprit may stand out before the class that a rule waits for is back.
			causes := slices.DeleteFunc(slices.Clone(l.named), func(class string) bool {
				of, _ := feed.ParseClass(class)
				return !isCurrent(class) || of.Observable != name.Observable() && of.Observable != ""
			})
			reasons = append(reasons, fmt.Sprint(name, c.ID(), c.Handshake, causes))
		}
	}
	for _, r := range seen.responses {
		if r.Due(now) {
			reasons = append(reasons, fmt.Sprint("undo ", r.ID, r.Tries, now.Unix()/60)) // The minute is for a run that could not note its try.
		}
		if !r.Told && len(r.Classes(seen.current)) > 0 {
			reasons = append(reasons, fmt.Sprint("outcome ", r.ID))
		}
	}
	return reasons
}

// watchFeed starts a run when an anomaly begins or there is another reason. It tells the circuit breaker when one
// ends, and the ledger what came of a countermeasure, which may well be between two runs.
func (s *Scheduler) watchFeed(ctx context.Context) {
	ledger := response.Ledger{Dirs: s.Dirs}
	paths := []string{ledger.Path(), evidence.PresentFile(s.Dirs.Daemon).Path}
	for _, dir := range s.Dirs.Feeds() {
		paths = append(paths, feed.Path(dir))
	}
	var (
		seen    onsets
		latest  feed.Feed
		closing loop
		files   stamps
		readAt  time.Time
		circuit = breaker.Breaker{Dirs: s.Dirs}
		running = true
	)
	for ; running; running = sleep(ctx, pollInterval) {
		now := s.Now()
		if files.changed() || now.Sub(readAt).Abs() >= rereadInterval {
			files, readAt = stampAll(paths), now
			latest, _ = feed.ReadBest(s.Dirs.Feeds(), now) // No feed sets no anomaly, and the runs say why.
			responses, err := ledger.Settle(latest, now, false)
			s.logOnce("ledger", err)
			closing = loop{culprit.Read(s.Dirs, latest), responses, latest.Current(now)}
		}
		classes := latest.Classes(now)
		holds := func(class string) bool { return slices.Contains(classes, class) }
		s.logOnce("restraint", circuit.Observe(breaker.EndedIn(latest, now), now))
		l := s.current.Load()
		present := anomalies(l.named, holds)
		seen.note(slices.Concat(present, s.reasons(l, closing, now)))
		seen.startDue(now, func(news []string) bool {
			if begun := slices.DeleteFunc(slices.Clone(present), func(class string) bool { return !slices.Contains(news, class) }); len(begun) > 0 {
				return s.start(ctx, begun)
			}
			return s.start(ctx, present)
		})
	}
}

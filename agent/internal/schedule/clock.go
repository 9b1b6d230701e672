package schedule

import (
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"homeostat/agent/internal/engine"
	"homeostat/internal/class/classexpr"
	"homeostat/internal/class/spelling"
	"homeostat/internal/class/timeclass"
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

package schedule

import (
	"maps"
	"time"

	"homeostat/agent/internal/engine/order"
	"homeostat/agent/internal/state"
)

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

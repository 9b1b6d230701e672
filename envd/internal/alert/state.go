package alert

import (
	"maps"
	"slices"
	"time"

	"homeostat/learn"
)

// relapseWindow is how long a recovery is remembered. Each relapse within it must stay calm
// four times as long as the last, which ends slow flapping.
const relapseWindow = 6 * time.Hour

// State is all that the rule remembers. Its zero value is ready, and it survives a trip through JSON.
type State struct {
	Watches    []*watch            `json:"watches,omitempty"`
	Incidents  []*incident         `json:"incidents,omitempty"`
	Cooldowns  map[string]cooldown `json:"cooldowns,omitempty"`
	Caps       map[Severity]*quota `json:"caps,omitempty"`
	Digest     digest              `json:"digest"`
	Precedents []precedent         `json:"precedents,omitempty"`
	// Serial counts incidents.
	Serial int `json:"serial"`
}

type cooldown struct {
	Left     time.Duration `json:"left"`
	Patience time.Duration `json:"patience"`
}

// Resume is for a state that was saved some time before the daemon ended. Calm has to be shown
// again, since it may have been broken since.
func (s *State) Resume() {
	for _, w := range s.Watches {
		w.Calm, w.Ending = 0, ""
	}
}

// turn is the work of one round.
type turn struct {
	*State
	Outcome
	policy Policy
	round  Round
}

// Step takes in a round, and returns what should be said about it.
func (s *State) Step(p Policy, r Round) Outcome {
	if s.Cooldowns == nil {
		s.Cooldowns = map[string]cooldown{}
	}
	if s.Caps == nil {
		s.Caps = map[Severity]*quota{}
	}
	t := &turn{State: s, policy: p, round: r}
	t.follow()
	t.dropSlight()
	t.releaseCaps()
	t.gather()
	s.Incidents = slices.DeleteFunc(s.Incidents, t.advance)
	t.dailyDigest()
	return t.Outcome
}

func (t *turn) decide(name string, reason Reason) {
	t.Decisions = append(t.Decisions, Decision{name, reason})
}

// follow brings every watch up to date, and starts one for each new trouble.
func (t *turn) follow() {
	step := t.round.Interval
	for key, c := range t.Cooldowns {
		t.Cooldowns[key] = cooldown{c.Left - step, c.Patience}
	}
	maps.DeleteFunc(t.Cooldowns, func(_ string, c cooldown) bool { return c.Left <= 0 })
	for _, w := range t.Watches {
		w.Age, w.Missing, w.Unread = w.Age+step, w.Missing+step, w.Cause != DeadSensor
	}
	for i := range t.round.Observations {
		t.observe(&t.round.Observations[i])
	}
	for _, sensor := range t.round.Sensors {
		if w := t.watch(sensor.Name, DeadSensor, sensor.Problem != ""); w != nil {
			if w.mark(sensor.Problem != "", step); sensor.Problem != "" {
				w.Reason = sensor.Problem
			}
		}
	}
	for _, w := range t.Watches {
		w.conclude(t.policy, t.round)
	}
}

func (t *turn) observe(o *Observation) {
	if w := t.watch(o.Name, Limit, !o.Unknown && o.Past != 0); w != nil && !o.Unknown {
		w.Unit = o.Unit
		w.followLimit(o, t.round.Interval)
	}
	if w := t.watch(o.Name, Anomaly, t.worrying(o)); w != nil && !o.Unknown {
		if w.Unit = o.Unit; w.Samples == 0 {
			w.Before = o.Verdict.Expected
		}
		w.followAnomaly(o, t.round.Interval)
	}
}

func (t *turn) worrying(o *Observation) bool {
	switch {
	case o.Unknown || o.Verdict.Level != learn.Anomalous:
	case o.harmless():
		t.decide(o.Name, Harmless)
	case o.Learned < t.policy.LearnFirst:
		t.decide(o.Name, TooYoung)
	default:
		return true
	}
	return false
}

// watch finds the watch on something that is present in this round, or starts one if it is in trouble.
func (t *turn) watch(name string, cause Cause, trouble bool) *watch {
	for _, w := range t.Watches {
		if w.Name == name && w.Cause == cause {
			w.Missing = 0
			return w
		}
	}
	if !trouble {
		return nil
	}
	if t.round.silenced(name) {
		t.decide(name, Silenced)
		return nil
	}
	w := &watch{Concern: Concern{Name: name, Cause: cause, Since: t.round.Time}}
	w.Patience = t.Cooldowns[w.key()].Patience
	t.Watches = append(t.Watches, w)
	return w
}

// dropSlight lets go of concerns that ended, or were silenced, before they were worth a mail.
func (t *turn) dropSlight() {
	t.Watches = slices.DeleteFunc(t.Watches, func(w *watch) bool {
		switch {
		case w.Incident != "":
			return false
		case t.round.silenced(w.Name):
			t.decide(w.Name, Silenced)
			return true
		case w.Cause == DeadSensor:
			return w.Calm > 0 || w.Ending != ""
		case w.Cause == Anomaly && w.Ending != "":
			t.decide(w.Name, Lesser)
			t.Digest.add(w.Concern)
			return true
		}
		return false
	})
}

package alert

import (
	"fmt"
	"slices"
	"time"
)

// advance says what is due about an incident, and reports whether it is over.
func (t *turn) advance(i *incident) (over bool) {
	members := t.members(i.ID)
	i.Quiet += t.round.Interval
	if slices.ContainsFunc(members, lasts) && t.round.Time.Sub(i.Opened) > spreadTime && t.due(i, members) != Eased {
		// A lasting incident sheds what has ended, which could otherwise fail again unheard.
		t.Watches = slices.DeleteFunc(t.Watches, func(w *watch) bool { return w.Incident == i.ID && !lasts(w) })
		members = t.members(i.ID)
	}
	kind := t.due(i, members)
	if kind == "" {
		return false
	}
	if kind == Eased {
		i.Severity, i.Escalated = Warning, false
	} else if slices.ContainsFunc(members, isLimit) && i.Severity == Warning {
		i.Severity, i.Escalated = Critical, kind != Opened
	}
	i.Notices, i.Quiet = i.Notices+1, 0
	if kind != Reminder && kind != Recovered {
		i.Title = t.notice(i, kind).Headline()
	}
	t.send(t.notice(i, kind))
	if kind != Recovered && !slices.ContainsFunc(members, lasts) {
		return false // It was over before it was told. The next round has its recovery.
	}
	for _, w := range members {
		if w.Told = true; w.Ending != "" {
			t.remember(w)
			t.Cooldowns[w.key()] = cooldown{relapseWindow, min(relapseWindow, 4*max(w.Patience, t.policy.RecoverAfter))}
		}
	}
	// What has been reported as over is let go, so that its next fault is news.
	t.Watches = slices.DeleteFunc(t.Watches, func(w *watch) bool { return w.Incident == i.ID && w.Ending != "" })
	return kind == Recovered
}

func isLimit(w *watch) bool  { return w.Cause == Limit }
func lasts(w *watch) bool    { return w.Ending == "" }
func troubled(w *watch) bool { return lasts(w) && w.Bad > 0 }

// limitsEnded reports whether a critical incident has nothing left that makes it so.
func (i *incident) limitsEnded(members []*watch) bool {
	return i.Severity == Critical && !slices.ContainsFunc(members, func(w *watch) bool { return isLimit(w) && lasts(w) })
}

// due names the notice that an incident needs now, if any. A silence puts notices off, and drops none.
func (t *turn) due(i *incident, members []*watch) Kind {
	heard := func(holds func(*watch) bool) bool {
		return slices.ContainsFunc(members, func(w *watch) bool { return holds(w) && !t.round.silenced(w.Name) })
	}
	switch {
	case i.Notices == 0:
		return Opened
	case i.Severity == Warning && heard(isLimit):
		return Escalated
	case !slices.ContainsFunc(members, lasts) && heard(func(*watch) bool { return true }):
		return Recovered
	case i.limitsEnded(members) && heard(troubled):
		return Eased
	case heard(func(w *watch) bool { return !w.Told && w.Cause != Anomaly && (w.Late || w.Bad >= settleTime) }),
		t.strength(slices.DeleteFunc(slices.Clone(members), t.stale)) >= t.policy.Strength:
		return Grew
	case t.policy.RemindEvery > 0 && i.Quiet >= t.policy.RemindEvery && !slices.Contains(t.round.Acknowledged, i.ID) && heard(troubled):
		return Reminder
	}
	return ""
}

// stale reports whether an anomaly is no news, since it came with the first notice or is silenced.
func (t *turn) stale(w *watch) bool { return w.Told || !w.Late || t.round.silenced(w.Name) }

// Open describes the incidents that are open, oldest first.
func (s *State) Open(now time.Time) (notices []Notice) {
	t := turn{State: s, round: Round{Time: now}}
	for _, i := range s.Incidents {
		notices = append(notices, t.notice(i, Reminder))
	}
	return notices
}

func (t *turn) notice(i *incident, kind Kind) Notice {
	n := Notice{
		ID: fmt.Sprintf("%s-%d", i.ID, i.Notices), Kind: kind, Time: t.round.Time,
		Incident: i.ID, Severity: i.Severity, Escalated: i.Escalated, Start: i.Start, Title: i.Title,
	}
	for _, w := range slices.SortedFunc(slices.Values(t.members(i.ID)), byGravity) {
		n.Concerns = append(n.Concerns, w.Concern)
	}
	if len(n.Concerns) > maxListed {
		n.Concerns, n.More = slices.Clone(n.Concerns[:maxListed]), len(n.Concerns)-maxListed
	}
	return n
}

package incident

import (
	"slices"
	"time"

	"homeostat/internal/exchange/evidence"
	"homeostat/internal/series"
)

// relapseWindow is how long a recovery is remembered. Each relapse within it must stay calm
// four times as long as the last, which ends slow flapping.
const relapseWindow = 6 * time.Hour

// Kind is the reason for an update.
type Kind string

// The kinds of update.
const (
	Opened Kind = "opened"
	// Escalated is a warning in which a limit has been passed.
	Escalated Kind = "escalated"
	// Grew is news that came after the first update, and is the same trouble.
	Grew Kind = "grew"
	// Eased is a critical incident whose limits have ended, and which goes on as a warning.
	Eased     Kind = "eased"
	Reminder  Kind = "reminder"
	Recovered Kind = "recovered"
)

// Update is an incident at a moment that people should hear of.
type Update struct {
	evidence.Incident
	Kind Kind
	// Number counts the incident's updates from 1.
	Number int
	// Title is the headline of its latest update that had news, and Escalated whether it was a warning before it was critical.
	Title     string
	Escalated bool
}

// IsNews reports whether the update tells of new trouble.
func (u Update) IsNews() bool { return u.Kind == Opened || u.Kind == Grew || u.Kind == Escalated }

// Open describes the incidents that are open, oldest first, as reminders.
func (t *Tracker) Open(now time.Time) (open []Update) {
	for _, i := range t.Incidents {
		open = append(open, t.describe(i, Reminder, now))
	}
	return open
}

func (t *Tracker) describe(i *incident, kind Kind, now time.Time) Update {
	u := Update{
		Incident: evidence.Incident{ID: i.ID, Start: i.Start, Last: now, Severity: i.Severity, Summary: i.Summary},
		Kind:     kind, Number: i.Updates, Title: i.Title, Escalated: i.Escalated,
	}
	members := slices.SortedFunc(slices.Values(t.membersOf(i.ID)), byGravity)
	u.More = max(0, len(members)-evidence.MaxConcerns)
	for _, m := range members[:len(members)-u.More] {
		u.Concerns = append(u.Concerns, m.Concern)
	}
	if kind == Recovered { // It ended when the last of its members calmed, and not when that was sure.
		u.End = i.Start
		for _, m := range members {
			if calmed := now.Add(-max(m.Calm, m.Missing)); calmed.After(u.End) {
				u.End = calmed
			}
		}
	}
	return u
}

// advance gives an incident the update that is due, and reports whether it is over.
func (s *step) advance(i *incident) (over bool) {
	shedEnded := func() {
		s.Members = slices.DeleteFunc(s.Members, func(m *member) bool { return m.Incident == i.ID && !m.lasts() })
	}
	s.releaseFollowers(i)
	members := s.membersOf(i.ID)
	lasting := slices.ContainsFunc(members, (*member).lasts)
	i.Quiet += s.in.Interval
	if lasting && s.in.Time.Sub(i.Opened) > spreadTime && s.due(i, members) != Eased {
		shedEnded() // What has ended could otherwise fail again unheard.
		members = s.membersOf(i.ID)
	}
	kind := s.due(i, members)
	if kind == "" {
		return false
	}
	if kind == Eased {
		i.Severity, i.Escalated = evidence.Warning, false
	} else if slices.ContainsFunc(members, (*member).critical) && i.Severity == evidence.Warning {
		i.Severity, i.Escalated = evidence.Critical, kind != Opened
	}
	i.Updates, i.Quiet = i.Updates+1, 0
	u := s.describe(i, kind, s.in.Time.In(s.policy.Zone))
	if kind != Reminder && kind != Recovered {
		i.Title, u.Title = u.Headline(), u.Headline()
	}
	if s.Updates = append(s.Updates, u); kind != Recovered && !lasting {
		return false // It was over before it was told. The next round has its recovery.
	}
	for _, m := range slices.DeleteFunc(members, (*member).excused) {
		if m.Told = m.Told || !s.silenced(m); !m.lasts() {
			s.remember(m)
			s.coolDown(m)
		}
	}
	shedEnded() // Its next fault is news.
	return kind == Recovered
}

func (s *step) coolDown(m *member) {
	if s.Cooldowns == nil {
		s.Cooldowns = map[string]cooldown{}
	}
	s.Cooldowns[m.key()] = cooldown{relapseWindow, min(relapseWindow, 4*max(m.Patience, s.policy.RecoverAfter))}
}

// due names the update that an incident needs now, if any. A silence puts updates off, and drops none.
func (s *step) due(i *incident, members []*member) Kind {
	heard := func(holds func(*member) bool) bool {
		return slices.ContainsFunc(members, func(m *member) bool { return holds(m) && !s.silenced(m) })
	}
	limitLasts := slices.ContainsFunc(members, func(m *member) bool { return m.critical() && m.lasts() })
	switch {
	case i.Updates == 0:
		return Opened
	case i.Severity == evidence.Warning && heard((*member).critical):
		return Escalated
	case !slices.ContainsFunc(members, (*member).lasts) && heard(func(*member) bool { return true }):
		return Recovered
	case i.Severity == evidence.Critical && !limitLasts && heard((*member).troubled):
		return Eased
	case heard(func(m *member) bool { return s.pressing(m) && s.fresh(m) && !s.echoes(m, members) }):
		return Grew
	case s.policy.RemindEvery > 0 && i.Quiet >= s.policy.RemindEvery && !slices.Contains(s.in.Acknowledged, i.ID) && heard((*member).troubled):
		return Reminder
	}
	return ""
}

// fresh reports whether a member is in trouble, or passed its limit just now and has only been waiting for others.
func (s *step) fresh(m *member) bool {
	return m.troubled() || m.Cause == evidence.Limit && m.Age < togetherSamples*s.in.Interval
}

// echoes reports whether a limit only came along with one like it that was told. That is so until it has stayed
// passed for longer than they take to come together, so values that flap about one limit are told once.
// A service's limits neither echo nor are echoed, since an OOM kill lasts only one sample.
func (s *step) echoes(m *member, members []*member) bool {
	return m.Bad <= togetherSamples*s.in.Interval && m.Part.Kind != series.Service &&
		slices.ContainsFunc(members, func(other *member) bool { return other.Told && other.Part.Kind != series.Service && m.sameLimit(other) })
}

// Newest returns the ID of the open incident that opened last, or nothing.
func (t *Tracker) Newest() string {
	if len(t.Incidents) == 0 {
		return ""
	}
	return t.Incidents[len(t.Incidents)-1].ID
}

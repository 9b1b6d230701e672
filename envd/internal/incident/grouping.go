package incident

import (
	"cmp"
	"slices"

	"homeostat/internal/exchange/evidence"
	"homeostat/internal/exchange/feed"
	"homeostat/learn"
)

// gather puts loose members into the incident that they belong with, and opens one for trouble that belongs with none.
func (s *step) gather() {
	for _, m := range s.Members {
		if m.Incident != "" && m.Cause == evidence.Anomaly && s.pressing(m) { // What seemed to follow is a cause of its own.
			s.detach(m)
		}
	}
	loose := slices.DeleteFunc(s.membersOf(""), func(m *member) bool { return s.silenced(m) || m.Cause == evidence.DeadSensor && !s.pressing(m) })
	join := func(m *member) bool {
		if i := s.home(m); i != nil {
			m.Incident, s.Joined = i.ID, true
		}
		return m.Incident != ""
	}
	// Anomalies go with new trouble, if there is any, before they go with old.
	if loose = slices.DeleteFunc(loose, func(m *member) bool { return (m.Cause != evidence.Anomaly || s.pressing(m)) && join(m) }); slices.ContainsFunc(loose, s.pressing) {
		s.open(loose)
		return
	}
	for _, m := range loose {
		join(m)
	}
}

func (s *step) open(loose []*member) {
	now := s.in.Time.In(s.policy.Zone)
	i := &incident{Start: now, Opened: now, Severity: evidence.Warning}
	for _, m := range loose {
		m.takeRank()
	}
	// An anomaly that has calmed is no part of it, and one that began long before has another cause.
	loose = slices.DeleteFunc(loose, func(m *member) bool {
		return m.Cause == evidence.Anomaly && !s.pressing(m) && (m.Bad == 0 || m.Weight == 0 && now.Sub(m.Since) > followTime)
	})
	i.ID = s.newID(slices.MinFunc(loose, byGravity))
	for _, m := range loose {
		m.Incident, i.Start = i.ID, earliest(i.Start, m.Since)
	}
	s.Incidents = append(s.Incidents, i)
}

// detach takes a new cause out of its incident, with the untold anomalies that came with it or later, unless it belongs there.
func (s *step) detach(lead *member) {
	id := lead.Incident
	if !slices.ContainsFunc(s.membersOf(id), func(m *member) bool { return m.Told }) {
		return // An incident with no member left could never end.
	}
	lead.Incident = ""
	if home := s.home(lead); home != nil {
		lead.Incident = home.ID
		return
	}
	for _, m := range s.membersOf(id) {
		if m.Cause == evidence.Anomaly && !m.Told && lead.Since.Sub(m.Since) <= togetherSamples*s.in.Interval {
			m.Incident = ""
		}
	}
}

// takeRank gives a member its part in the host's anomaly, if it has one now.
func (m *member) takeRank() {
	if f := m.finding; f != nil && f.Cause.Name != "" {
		if m.Weight = f.Cause.Weight; m.Cause == evidence.Anomaly && !f.Cause.Onset.IsZero() {
			m.Since = earliest(m.Since, f.Cause.Onset.In(m.Since.Location()))
		}
		if m.aftermath { // Such as the resets that a block sends. It cannot have caused what the agent answered.
			m.Weight /= 1000
		}
	}
}

// rank orders the causes of each incident that is young. Later, what followed has grown and would hide how it began.
func (s *step) rank() {
	for _, i := range s.Incidents {
		if s.in.Time.Sub(i.Opened) > togetherSamples*s.in.Interval && i.Summary != "" {
			continue
		}
		var causes []learn.Cause
		for _, m := range s.membersOf(i.ID) {
			if m.takeRank(); m.Weight > 0 && m.Cause == evidence.Anomaly {
				direction := map[bool]learn.Direction{true: learn.Low, false: learn.High}[m.Direction == feed.Low]
				causes, i.Start = append(causes, learn.Cause{Name: m.Name, Direction: direction, Onset: m.Since, Weight: m.Weight}), earliest(i.Start, m.Since)
			}
		}
		slices.SortStableFunc(causes, func(a, b learn.Cause) int { return cmp.Compare(b.Weight, a.Weight) })
		i.Summary = learn.Summarize(causes, s.policy.Zone)
	}
}

// newID names an incident after the episode that opens it, unless that has been part of another.
func (s *step) newID(first *member) string {
	if first.Cause == evidence.DeadSensor {
		return evidence.NewID("sensor", s.in.Time)
	}
	if f := first.finding; f != nil && f.Episode != nil && f.Episode.Incident == "" {
		return f.Episode.ID
	}
	return evidence.NewID(first.Name, s.in.Time)
}

// home is the open incident that is the same trouble as a member: one that has its series or its part of the
// host, or that it came together with. An anomaly that is no news of its own also belongs to one that it follows,
// and the outage of a restart to the one that this answers. Nothing else does, so no trouble waits behind another, and a pager rings for each.
func (s *step) home(m *member) *incident {
	if i := s.restartsIncident(m); i != nil {
		return i
	}
	follows := m.Cause == evidence.Anomaly && !s.pressing(m)
	var followed *incident
	for _, i := range slices.Backward(s.Incidents) {
		gap := m.Since.Sub(i.Opened).Abs()
		together, spreading := gap <= togetherSamples*s.in.Interval, gap <= followTime
		for _, other := range s.Members {
			if other.Incident != i.ID {
				continue
			}
			if m.akin(other) && other.lasts() && (other.Told || together || s.pressing(other)) || together && (m.Cause == evidence.Anomaly || m.sameLimit(other)) {
				return i
			}
			spreading = spreading || gap <= spreadTime && other.Cause == evidence.Anomaly && other.Bad > 0
		}
		if follows && spreading && followed == nil {
			followed = i
		}
	}
	return followed
}

// linkEpisodes has each member's episode point to its incident.
func (s *step) linkEpisodes() {
	for _, m := range s.Members {
		if m.Incident == "" || m.finding == nil {
			continue
		}
		if e := m.finding.Episode; e != nil && e.Incident != m.Incident && (m.Bad > 0 || e.ID == m.Episode) {
			e.Incident, e.Revision = m.Incident, e.Revision+1
		}
	}
}

// releaseFollowers lets an incident end once all that it told of has, if what is left only followed and does not trouble the host.
func (s *step) releaseFollowers(i *incident) {
	members := s.membersOf(i.ID)
	matters := func(m *member) bool {
		return m.lasts() && (m.Told || m.Leads || m.answered || m.Cause != evidence.Anomaly || m.finding != nil && m.finding.Cause.Name != "")
	}
	if slices.ContainsFunc(members, matters) || !slices.ContainsFunc(members, func(m *member) bool { return m.Told && !s.silenced(m) }) {
		return
	}
	for _, m := range members {
		if m.lasts() {
			m.Incident = ""
		}
	}
}

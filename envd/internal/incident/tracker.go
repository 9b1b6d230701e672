package incident

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"homeostat/internal/exchange/evidence"
	"homeostat/internal/series"
	"homeostat/learn"
)

const (
	// together is how close the starts of members must be for them to be one incident.
	together = 15 * time.Minute
	// spreadTime is how long an incident that is still anomalous takes in what follows from it.
	spreadTime = 6 * time.Hour
	// minSamples must be anomalous in one series, however long the interval.
	minSamples = 2
	// A limit waits gatherSamples, but under a minute, for others that are passed with it.
	gatherSamples = 3
)

// Policy is what a user may change about incidents.
type Policy struct {
	// LearnFirst is how long a series must have been learned before its anomalies count.
	LearnFirst time.Duration
	// Strength is what anomalies must add up to before they are an incident.
	Strength float64
	// RecoverAfter is how long everything must be calm before an incident is over.
	RecoverAfter time.Duration
	// RemindEvery is zero for no reminders.
	RemindEvery time.Duration
	// DeadAfter is how long a sensor must fail before that is an incident.
	DeadAfter time.Duration
	// Zone is where a week is counted.
	Zone *time.Location
}

// DefaultPolicy is the policy of a host with no [alerts] table.
func DefaultPolicy(zone *time.Location) Policy {
	return Policy{
		LearnFirst: 24 * time.Hour, Strength: 20, RecoverAfter: 15 * time.Minute, RemindEvery: 4 * time.Hour,
		DeadAfter: 15 * time.Minute, Zone: zone,
	}
}

// Input is one round of the host.
type Input struct {
	Time     time.Time
	Interval time.Duration
	Findings []*Finding
	Health   []series.Health
	Wishes
}

// Wishes are what the user has asked for at this moment.
type Wishes struct {
	// Silenced, if set, reports whether an observable or sensor is silenced.
	Silenced func(name string) bool
	// Retired, if set, reports whether the settings no longer ask for an observable.
	Retired func(name string) bool
	// Acknowledged are the IDs of incidents whose reminders are unwanted.
	Acknowledged []string
}

// Outcome is what one round led to.
type Outcome struct {
	Updates []Update
	// Lesser are anomalies that have ended without becoming part of an incident.
	Lesser []evidence.Concern
	// Joined is true if an open incident has a new member.
	Joined bool
}

// Tracker follows the host's incidents. Its zero value is ready, and it survives a trip through JSON.
type Tracker struct {
	Members    []*member           `json:"watches,omitempty"`
	Incidents  []*incident         `json:"incidents,omitempty"`
	Cooldowns  map[string]cooldown `json:"cooldowns,omitempty"`
	Precedents []precedent         `json:"precedents,omitempty"`
}

// incident is one that is open. Its members point to it by ID.
type incident struct {
	ID       string            `json:"id"`
	Severity evidence.Severity `json:"severity"`
	Start    time.Time         `json:"start"`
	Opened   time.Time         `json:"opened"`
	// Title is the headline of its latest update that had news.
	Title string `json:"title"`
	// Updates counts those so far, and Quiet is the sampling time since the latest.
	Updates   int           `json:"notices"`
	Quiet     time.Duration `json:"quiet"`
	Escalated bool          `json:"escalated,omitempty"`
}

// cooldown makes trouble that returns while some is Left stay calm for Patience.
type cooldown struct {
	Left     time.Duration `json:"left"`
	Patience time.Duration `json:"patience"`
}

// Resume is for a tracker that was saved some time before the daemon ended. Calm has to be shown
// again, since it may have been broken since.
func (t *Tracker) Resume() {
	for _, m := range t.Members {
		m.Calm, m.Ending = 0, ""
	}
}

// step is the work of one round.
type step struct {
	*Tracker
	Outcome
	policy *Policy
	in     *Input
	// index is nil while there is no member, as on most rounds.
	index map[memberKey]*member
}

type memberKey struct {
	name  string
	cause evidence.Cause
}

// Step takes in a round, and returns what has changed.
func (t *Tracker) Step(p *Policy, in *Input) Outcome {
	s := step{Tracker: t, policy: p, in: in}
	s.follow()
	if len(t.Members)+len(t.Incidents) == 0 {
		return Outcome{}
	}
	t.Members = slices.DeleteFunc(t.Members, s.slight)
	s.gather()
	s.linkEpisodes()
	t.Incidents = slices.DeleteFunc(t.Incidents, s.advance)
	return s.Outcome
}

func (s *step) silenced(m *member) bool { return s.in.Silenced != nil && s.in.Silenced(m.Subject()) }

// follow brings every member up to date, and starts one for each new trouble.
func (s *step) follow() {
	elapsed := s.in.Interval
	for key, c := range s.Cooldowns {
		s.Cooldowns[key] = cooldown{c.Left - elapsed, c.Patience}
	}
	maps.DeleteFunc(s.Cooldowns, func(_ string, c cooldown) bool { return c.Left <= 0 })
	if len(s.Members) > 0 {
		s.index = make(map[memberKey]*member, len(s.Members))
	}
	for _, m := range s.Members {
		m.Age, m.Missing, m.Unread, m.finding = m.Age+elapsed, m.Missing+elapsed, m.Cause != evidence.DeadSensor, nil
		s.index[memberKey{m.Name, m.Cause}] = m
	}
	for _, f := range s.in.Findings {
		if m := s.read(f, evidence.Limit, f.PastLimit != 0); m != nil {
			m.followLimit(f, elapsed)
		}
		if m := s.read(f, evidence.Anomaly, f.Verdict.Level == learn.Anomalous && !f.harmless() && f.Learned >= s.policy.LearnFirst); m != nil {
			m.followAnomaly(f, elapsed)
		}
	}
	for _, h := range s.in.Health {
		if m := s.member(h.Sensor, h.Measure, evidence.DeadSensor, h.Problem != ""); m != nil {
			m.mark(h.Problem != "", elapsed)
			m.Measure, m.Reason = h.Measure, cmp.Or(h.Problem, m.Reason)
		}
	}
	for _, m := range s.Members {
		m.conclude(s.policy, s.in)
	}
}

// read gives a finding to its member, and returns that if there is one and the reading is known.
func (s *step) read(f *Finding, cause evidence.Cause, trouble bool) *member {
	m := s.member(f.Name, "", cause, f.Known && trouble)
	if m == nil || !f.Known {
		return nil
	}
	m.Unit, m.Value, m.Unread, m.finding = f.Unit, f.Value, false, f
	return m
}

// member finds the one for something that is present in this round, or starts one if it is in trouble.
func (s *step) member(name, measure string, cause evidence.Cause, trouble bool) *member {
	if m := s.index[memberKey{name, cause}]; m != nil {
		m.Missing = 0
		return m
	}
	if !trouble {
		return nil
	}
	m := &member{Concern: evidence.Concern{Name: name, Measure: measure, Cause: cause, Since: s.in.Time.In(s.policy.Zone)}}
	m.Patience = s.Cooldowns[m.key()].Patience
	s.Members = append(s.Members, m)
	return m
}

// slight reports whether a member ended, or was silenced, before it became part of an incident.
func (s *step) slight(m *member) bool {
	switch {
	case m.Incident != "":
		return false
	case s.silenced(m):
		return true
	case m.Cause == evidence.DeadSensor:
		return m.Calm > 0 || !m.lasts()
	case m.Cause == evidence.Anomaly && !m.lasts():
		s.Lesser = append(s.Lesser, m.Concern)
		return true
	}
	return false
}

// earned is the host's rule: how strong, how long, how many together. Weights add in quadrature,
// since series that share a cause are not separate witnesses: four count twice as much as one.
func (s *step) earned(members []*member) bool {
	sum, lasting := 0.0, false
	for _, m := range members {
		if m.Cause == evidence.Anomaly && !s.familiar(m) {
			sum += m.Weight * m.Weight
			lasting = lasting || m.Samples >= minSamples && m.Bad > 0
		}
	}
	return lasting && math.Sqrt(sum) >= s.policy.Strength
}

// membersOf returns those of an incident, or with an empty ID those that have none.
func (t *Tracker) membersOf(id string) (members []*member) {
	for _, m := range t.Members {
		if m.Incident == id {
			members = append(members, m)
		}
	}
	return members
}

// gather puts loose members into the incident that they belong with, or opens one if they earn it.
func (s *step) gather() {
	var loose []*member
	for _, m := range s.membersOf("") {
		if m.Cause == evidence.DeadSensor && m.Bad < s.policy.DeadAfter {
			continue
		}
		if i := s.home(m); i != nil {
			m.Incident, m.Late, s.Joined = i.ID, m.Since.Sub(i.Opened) > together, true
		} else {
			loose = append(loose, m)
		}
	}
	urgent := slices.ContainsFunc(loose, func(m *member) bool {
		return m.Cause == evidence.DeadSensor || m.isLimit() && m.Age+s.in.Interval >= min(gatherSamples*s.in.Interval, time.Minute)
	})
	if !urgent && !s.earned(loose) {
		return
	}
	now := s.in.Time.In(s.policy.Zone)
	i := &incident{ID: s.newID(slices.MinFunc(loose, byGravity)), Start: now, Opened: now, Severity: evidence.Warning}
	for _, m := range loose {
		m.Incident, i.Start = i.ID, earliest(i.Start, m.Since)
	}
	s.Incidents = append(s.Incidents, i)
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

// home is the open incident that has the same observable, opened at about the same time, or is still
// spreading. An older one takes in nothing else, so a disk that stays full does not hide next week's flood.
func (s *step) home(m *member) *incident {
	for _, i := range slices.Backward(s.Incidents) {
		gap := m.Since.Sub(i.Opened).Abs()
		if gap <= together || slices.ContainsFunc(s.Members, func(other *member) bool {
			return other.Incident == i.ID &&
				(other.Name == m.Name && other.lasts() || gap <= spreadTime && other.Cause == evidence.Anomaly && other.Bad > 0)
		}) {
			return i
		}
	}
	return nil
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

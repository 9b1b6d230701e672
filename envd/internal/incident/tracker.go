package incident

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"homeostat/internal/exchange/evidence"
	"homeostat/internal/exchange/repairs"
	"homeostat/internal/series"
	"homeostat/internal/units"
)

const (
	// Trouble that starts within togetherSamples of an incident's opening came together with it. At intervals
	// under a minute, a limit waits that long for others, but under a minute.
	togetherSamples = 3
	// An incident takes in the anomalies that follow it for followTime, and for spreadTime while it is still anomalous.
	followTime = 15 * time.Minute
	spreadTime = 6 * time.Hour
)

// Policy is what a user may change about incidents.
type Policy struct {
	// LearnFirst is how long a series must have been learned before its anomalies can open an incident.
	LearnFirst time.Duration
	// BackupsFirst is that for disk traffic as a cause, so that a nightly or weekly job is no incident when it is first seen.
	BackupsFirst time.Duration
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
	return Policy{BackupsFirst: 8 * 24 * time.Hour, RecoverAfter: 15 * time.Minute, RemindEvery: 4 * time.Hour, DeadAfter: 15 * time.Minute, Zone: zone}
}

// Input is one round of the host.
type Input struct {
	Time     time.Time
	Interval time.Duration
	Findings []*Finding
	// News is the host verdict's: there is new trouble among the findings that have a Cause.
	News   bool
	Health []series.Health
	// Actions are the agent's latest countermeasures.
	Actions []repairs.Action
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

// incident is one that is open. It has one cause, and its members point to it by ID.
type incident struct {
	ID       string            `json:"id"`
	Severity evidence.Severity `json:"severity"`
	Start    time.Time         `json:"start"`
	Opened   time.Time         `json:"opened"`
	// Title is the headline of its latest update that had news.
	Title   string `json:"title"`
	Summary string `json:"summary,omitempty"`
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

// Whole is false for a tracker that was decoded with a null in its lists, and cannot be used.
func (t *Tracker) Whole() bool {
	return !slices.Contains(t.Members, nil) && !slices.Contains(t.Incidents, nil)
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
	s.followActions()
	if in.News {
		s.takeNews()
	}
	t.Members = slices.DeleteFunc(t.Members, s.slight)
	s.gather()
	s.rank()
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
		if s.index == nil && f.PastLimit == 0 && !f.Soon && !f.strange() {
			continue
		}
		if m := s.read(f, evidence.Limit, f.PastLimit != 0); m != nil {
			m.followLimit(f, elapsed)
		}
		if m := s.read(f, evidence.Forecast, f.Soon); m != nil {
			m.followForecast(f, elapsed)
		}
		if m := s.read(f, evidence.Anomaly, f.strange() && f.Learned >= s.policy.LearnFirst); m != nil {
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
		m.Silenced = m.Silenced || s.silenced(m)
	}
}

// read gives a finding to its member, and returns that if there is one and the reading is known.
func (s *step) read(f *Finding, cause evidence.Cause, trouble bool) *member {
	if m := s.index[memberKey{f.Name, cause}]; m != nil && s.idle(f) {
		if m.Calm > 0 { // It had calmed, and nothing has happened since.
			m.mark(false, s.in.Interval)
		}
		return nil // It counts as missing, so that it is given up in time.
	}
	m := s.member(f.Name, "", cause, f.Known && trouble)
	if m == nil || !f.Known {
		return nil
	}
	m.Family, m.Part, m.Resource, m.Unit, m.Value, m.Unread, m.finding = f.Family, f.Subject, f.Resource, f.Unit, f.Value, false, f
	return m
}

// idle reports whether a sensor that works has nothing to measure, as with the latency of a disk that is not in use.
func (s *step) idle(f *Finding) bool {
	return !f.Known && slices.ContainsFunc(s.in.Health, func(h series.Health) bool { return h.Sensor == f.Sensor && h.Problem == "" })
}

// member finds the one for something that is present in this round, or starts one if it is in trouble.
func (s *step) member(name, measure string, cause evidence.Cause, trouble bool) *member {
	m := s.index[memberKey{name, cause}]
	switch {
	case m != nil && trouble && s.outlived(m): // Its next fault is news.
		if cause != evidence.Anomaly && !m.excused() { // The host's verdict damps those.
			s.coolDown(m)
		}
		s.Members = slices.DeleteFunc(s.Members, func(other *member) bool { return other == m })
	case m != nil:
		m.Missing = 0
		return m
	case !trouble:
		return nil
	}
	m = &member{Concern: evidence.Concern{Name: name, Measure: measure, Cause: cause, Since: s.in.Time.In(s.policy.Zone)}}
	m.Patience = s.Cooldowns[m.key()].Patience
	s.Members = append(s.Members, m)
	return m
}

// outlived reports whether a member has ended in an incident that other trouble keeps open.
func (s *step) outlived(m *member) bool {
	return m.Incident != "" && !m.lasts() && slices.ContainsFunc(s.membersOf(m.Incident), (*member).lasts)
}

// takeNews makes the likeliest cause that no earlier news explains the lead of this. If that may be a mere job, only
// harm that comes with it can lead, such as a slow probe, and not the other resources that a job takes.
func (s *step) takeNews() {
	var news []*member
	for _, m := range s.Members {
		if f := m.finding; m.Cause == evidence.Anomaly && f != nil && f.Cause.Name != "" && !m.Explained {
			m.Explained, news = true, append(news, m)
		}
	}
	if slices.ContainsFunc(news, (*member).troubled) { // A lead that has already calmed would never be told, nor would the rest.
		news = slices.DeleteFunc(news, func(m *member) bool { return !m.troubled() })
	}
	slices.SortStableFunc(news, func(a, b *member) int { return cmp.Compare(b.finding.Cause.Weight, a.finding.Cause.Weight) })
	if len(news) > 0 && s.likeAJob(news[0].finding) {
		taken := []series.Resource{series.CPU, series.Memory, series.Bandwidth, series.Packets}
		news = slices.DeleteFunc(news, func(m *member) bool { return s.likeAJob(m.finding) || slices.Contains(taken, m.Resource) })
	}
	if len(news) > 0 {
		news[0].Leads = true
	}
}

// likeAJob reports whether an anomaly is what backups and scrubs do to disks: traffic that has not been watched for
// long or is not far above the usual, and the waiting that comes with heavy traffic. Waiting without it is a slow disk.
func (s *step) likeAJob(f *Finding) bool {
	const farAbove = 3
	traffic := func(f *Finding) bool {
		return f.Resource == series.DiskIO && (f.Unit == units.BytesPerSecond || f.Unit == units.PerSecond)
	}
	if traffic(f) {
		return f.Learned < s.policy.BackupsFirst || f.Value > f.Verdict.Expected && f.Value < farAbove*f.Verdict.Expected
	}
	return f.Resource == series.DiskIO && f.Unit == units.Percent &&
		slices.ContainsFunc(s.in.Findings, func(other *Finding) bool { return traffic(other) && other.Value > other.MinChange })
}

// slight reports whether a member ended before it became part of an incident.
func (s *step) slight(m *member) bool {
	switch {
	case m.Incident != "":
		return false
	case m.Cause != evidence.Anomaly:
		return !m.lasts() && m.Silenced || m.Calm > 0 && (m.Silenced || m.Cause == evidence.DeadSensor) || m.Ending == evidence.Gone
	case !m.lasts() && !m.Silenced:
		s.Lesser = append(s.Lesser, m.Concern)
	}
	return !m.lasts()
}

// pressing reports whether a member is trouble that people must hear of by its own name, and have not.
func (s *step) pressing(m *member) bool {
	switch {
	case m.Told || s.silenced(m) || m.excused():
		return false
	case m.answered && m.Incident == "": // What was done must be told, however soon it worked.
		return true
	case m.Cause == evidence.Anomaly:
		return m.Leads && m.troubled() && !s.familiar(m)
	case m.Cause == evidence.DeadSensor:
		return m.Bad >= s.policy.DeadAfter
	}
	return m.Age+s.in.Interval >= min(togetherSamples*s.in.Interval, time.Minute)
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

package incident

import (
	"cmp"
	"math"
	"slices"
	"time"

	"homeostat/internal/exchange/evidence"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/series"
	"homeostat/learn"
)

// goneAfter is how long something must be missing from the host to be given up.
const goneAfter = time.Hour

// member is the episodes of one series, or the failures of one sensor, for as long as they concern the host.
// Its durations count sampling time, so a stopped daemon or a stepped clock proves neither trouble nor calm.
type member struct {
	evidence.Concern
	// Incident is the ID of the one that it belongs to, or empty while it is too slight.
	Incident string          `json:"incident,omitempty"`
	Resource series.Resource `json:"resource,omitempty"`
	// Told is true once an update has named it.
	Told bool `json:"told,omitempty"`
	// Minor is true for a limit that the settings make a warning.
	Minor bool `json:"minor,omitempty"`
	// Leads is true for the likeliest cause of some news of the host, and Explained for all that were part of such news.
	Leads     bool `json:"leads,omitempty"`
	Explained bool `json:"explained,omitempty"`
	// Silenced is true if it ever was.
	Silenced bool `json:"silenced,omitempty"`
	// RestartFor names the observable for whose sake the agent restarted a program, just before this trouble began.
	RestartFor string `json:"restart_for,omitempty"`
	// Age is its whole life. Bad and Calm are the unbroken runs up to now, and one of them is zero.
	Age     time.Duration `json:"age"`
	Bad     time.Duration `json:"bad"`
	Calm    time.Duration `json:"calm"`
	Missing time.Duration `json:"missing"`
	// Patience is the calm that it needs to end, if that is more than the policy's.
	Patience time.Duration `json:"patience,omitempty"`
	// Samples counts the anomalous ones.
	Samples int `json:"samples"`
	// Before is what was expected at the start, and Lately where the value has been since.
	Before float64 `json:"before"`
	Lately float64 `json:"lately"`

	// finding is this round's, or nil.
	finding *Finding
	// answered is true if the agent has acted against it, and aftermath if it began just after the agent acted against another.
	answered, aftermath bool
}

func (m *member) key() string        { return string(m.Cause) + " " + m.Name }
func (m *member) critical() bool     { return m.Cause == evidence.Limit && !m.Minor && !m.excused() }
func (m *member) lasts() bool        { return m.Ending == "" }
func (m *member) troubled() bool     { return m.lasts() && m.Bad > 0 }
func (m *member) departure() float64 { return math.Abs(m.Peak - m.Reference) }

func (m *member) mark(bad bool, step time.Duration) {
	if bad {
		m.Bad, m.Calm, m.Ending = m.Bad+step, 0, ""
	} else {
		m.Bad, m.Calm = 0, m.Calm+step
	}
}

// peaks makes the finding the member's worst.
func (m *member) peaks(f *Finding, direction learn.Direction, reference float64) {
	if m.Direction, m.Peak, m.Reference = direction.String(), f.Value, reference; f.Episode != nil {
		m.Episode = f.Episode.ID
	}
}

func (m *member) followLimit(f *Finding, step time.Duration) {
	past := f.PastLimit
	m.Minor = f.MinorLimit
	if m.mark(past != 0, step); past != 0 && (m.Direction != past.String() || m.Reference != f.Limit || float64(past)*(m.Value-m.Peak) > 0) {
		m.peaks(f, past, f.Limit)
	}
}

func (m *member) followForecast(f *Finding, step time.Duration) {
	m.Withdrawn = !f.Soon
	if m.mark(f.Soon, step); f.Soon {
		m.TimeLeft = math.Round(f.TimeLeft.Seconds())
		m.peaks(f, 0, f.RunsOut.At)
		m.Direction = f.RunsOut.Direction
	}
}

// followAnomaly counts dev2 as trouble until the member has ended, since a fault need not stay anomalous at every sample.
// After that it is noise, which among many members would keep an incident open for hours.
func (m *member) followAnomaly(f *Finding, step time.Duration) {
	v := &f.Verdict
	if v.Level == learn.Learning { // A model that is being rebuilt vouches for nothing.
		return
	}
	strange := f.strange()
	if m.mark(strange || m.lasts() && v.Level >= learn.Dev2 && v.Direction.String() == m.Direction, step); !strange {
		return
	}
	if m.Samples++; m.Samples == 1 {
		m.Before = v.Expected
	}
	m.Lately += (v.Value - m.Lately) / float64(min(m.Samples, 10))
	m.Score = max(m.Score, min(v.Score, math.MaxFloat32))
	if m.Samples == 1 || math.Abs(v.Value-v.Expected) > m.departure() {
		m.peaks(f, cmp.Or(v.Direction, f.Cause.Direction), v.Expected)
		m.Reason = f.Explain()
	}
}

// conclude gives an ending to a member that has been calm or missing for long enough, or is no longer wanted.
func (m *member) conclude(p *Policy, in *Input) {
	switch {
	case !m.lasts():
	case m.Missing >= goneAfter, (m.Missing > 0 || m.Unread) && in.Retired != nil && in.Retired(m.Subject()):
		m.Ending = evidence.Gone
	case m.Cause == evidence.Anomaly && m.finding != nil && m.finding.Accepted:
		m.Ending = evidence.Accepted
	case m.Calm == 0 || m.Calm < max(p.RecoverAfter, m.Patience):
	case m.Cause == evidence.Anomaly && math.Abs(m.Value-m.Lately) < math.Abs(m.Value-m.Before):
		m.Ending = evidence.Accepted
	default:
		m.Ending = evidence.Back
	}
}

// byGravity puts trouble that is here now before what has calmed or ended, and news before what was told.
// Then the likeliest cause goes first, then limits, then what the agent answered, and then the strangest. What its answer
// set off goes last.
func byGravity(a, b *member) int {
	stage := func(m *member) int {
		switch {
		case !m.lasts():
			return 3
		case m.Told && (m.Bad == 0 || m.Unread), m.excused():
			return 2
		case m.Told:
			return 1
		}
		return 0
	}
	kinds := []evidence.Cause{evidence.Limit, evidence.Forecast, evidence.DeadSensor, evidence.Anomaly}
	count := map[bool]int{true: 1}
	return cmp.Or(stage(a)-stage(b), count[a.aftermath]-count[b.aftermath], cmp.Compare(b.Weight, a.Weight),
		slices.Index(kinds, a.Cause)-slices.Index(kinds, b.Cause), count[b.answered]-count[a.answered], cmp.Compare(b.Score, a.Score), cmp.Compare(a.Name, b.Name))
}

// akin reports whether two members are about the same series, the same part of the host, or all its CPU, memory or disk I/O.
// The host's running out of memory is also akin to any service's taking too much.
func (m *member) akin(other *member) bool {
	shared := m.Resource == other.Resource && slices.Contains([]series.Resource{series.CPU, series.Memory, series.DiskIO}, m.Resource)
	leak := m.Resource == series.Memory && shared && (m.hostRunsOut() && other.Direction == feed.High || other.hostRunsOut() && m.Direction == feed.High)
	return m.Subject() == other.Subject() || m.Part == other.Part && (m.Part.Kind != "" || shared) || leak
}

func (m *member) hostRunsOut() bool { return m.Cause == evidence.Forecast && m.Part.Kind == "" }

// sameLimit reports whether two members have passed limits that are alike, as those of one setting are.
func (m *member) sameLimit(other *member) bool {
	return m.Cause == evidence.Limit && other.Cause == evidence.Limit && m.Unit == other.Unit && m.Direction == other.Direction && m.Reference == other.Reference
}

const (
	// precedentSlack is how far a weekly job's start may wander.
	precedentSlack = 30 * time.Minute
	maxPrecedents  = 256
)

// precedent is an anomaly that passed. The learner needs to see a weekly job twice to expect it,
// but people need to hear of it only once.
type precedent struct {
	Name      string        `json:"name"`
	Direction string        `json:"direction"`
	Since     time.Time     `json:"since"`
	Lasted    time.Duration `json:"lasted"`
	Departure float64       `json:"departure"`
}

// remember keeps an anomaly that was told as a precedent, unless it never went away.
func (t *Tracker) remember(m *member) {
	if m.Cause != evidence.Anomaly || m.Ending != evidence.Back {
		return
	}
	t.Precedents = slices.DeleteFunc(t.Precedents, func(p precedent) bool { return p.Since.AddDate(0, 0, 8).Before(m.Since) })
	t.Precedents = append(t.Precedents, precedent{m.Name, m.Direction, m.Since, m.Age - m.Calm, m.departure()})
	t.Precedents = t.Precedents[max(0, len(t.Precedents)-maxPrecedents):]
}

// familiar reports whether the same happened a week ago, and this is so far not much longer or larger.
func (s *step) familiar(m *member) bool {
	return slices.ContainsFunc(s.Precedents, func(p precedent) bool {
		if p.Name != m.Name || p.Direction != m.Direction {
			return false
		}
		due := p.Since.In(s.policy.Zone).AddDate(0, 0, 7)
		return m.Since.After(due.Add(-precedentSlack)) && s.in.Time.Before(due.Add(p.Lasted+precedentSlack)) && m.departure() <= 2*p.Departure
	})
}

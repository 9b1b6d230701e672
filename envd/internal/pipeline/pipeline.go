// Package pipeline is the one step from readings to a round: verdicts, limits, classes, episodes and incidents.
//
// It is pure: it has no clock and does no I/O. The daemon, the demo, replay, backtest, graphs and the rebuilding
// of models all run this step, so what one of them finds is what the others would. All else only consumes rounds.
package pipeline

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"homeostat/envd/internal/incident"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/exchange/repairs"
	"homeostat/internal/series"
	"homeostat/learn"
	"homeostat/learn/runout"
)

// evictAfter is how long a series must have been absent to make way for a new one at the limit.
const evictAfter = time.Hour

// Settings say how to judge.
type Settings struct {
	// Rules gives those of one observable.
	Rules     func(series.Observable) Rules
	Host      learn.HostSettings
	Incidents incident.Policy
	// SeriesOnly leaves out the host's verdict and incidents.
	SeriesOnly bool
	// MaxSeries bounds memory, whatever comes and goes on the host. Zero is no limit.
	MaxSeries int
	// Bands has each series keep the band that its model gave before it learned the reading.
	Bands bool
}

// Rules say how one observable is judged.
type Rules struct {
	Learning learn.Settings
	// LimitBelow and LimitAbove are nil for no limit.
	LimitBelow, LimitAbove *float64
	// LimitFor is how long a limit must stay passed to count, and MinorLimit makes that a warning.
	LimitFor   time.Duration
	MinorLimit bool
	// Harmless are the sensor's harmless directions, but for one that the user asks for by name.
	Harmless series.Directions
	Off      bool
}

// Input is what was measured at one moment, and what the user had asked for by then.
type Input struct {
	Time time.Time
	// Interval is the sampling time that the round stands for.
	Interval time.Duration
	// Readings have one for each series that exists. One whose Time is that of the last stands as it was judged.
	Readings []series.Reading
	Health   []series.Health
	// Periods are not learned. In those after a reboot, nothing is anomalous either.
	Periods series.Periods
	// JudgeOnly keeps the whole round from being learned.
	JudgeOnly bool
	// Actions are the agent's latest countermeasures.
	Actions []repairs.Action
	incident.Wishes
}

// Round is what follows from an Input. It and its series are valid until the next step.
type Round struct {
	Time     time.Time
	Interval time.Duration
	// Settling is true just after a boot.
	Settling bool
	// Series are those that exist or still hold a class, in order of name.
	Series []*Series
	// Episodes are those that go on, may resume, or were closed in this round.
	Episodes []*incident.Episode
	// Verdict is the host's.
	Verdict learn.HostVerdict
	incident.Outcome
	// Refused is true if new series were left out at the limit.
	Refused bool

	host    *feed.Host
	tracker *incident.Tracker
}

// Series is all that is kept about one observable. Its reading is not Known while it is absent.
type Series struct {
	incident.Finding
	Rules Rules
	Model *learn.Model
	// Forecast is nil unless the series can run out.
	Forecast *runout.Forecast
	// Band is set if the settings ask for it.
	Band learn.Band
	// NewAnomaly and NewBreach are true in the round that first sets the anomalous or the limit class.
	NewAnomaly, NewBreach bool

	// judged is the time of the reading that has the verdict, and reason its explanation once asked for.
	judged time.Time
	reason string
	// beyond is for how much sampling time it has been past a limit.
	beyond time.Duration
	group  string
	role   learn.Role
	// seen is the pipeline's sampling time when the series last existed.
	seen time.Duration
	// active is true while a step must visit it. One that is pinned never expires.
	active, pinned bool
}

// Pipeline is the state that the step carries from round to round. It is not safe for concurrent use.
type Pipeline struct {
	host     host
	tracker  *incident.Tracker
	settings Settings
	series   map[string]*Series
	// active are the series that a step must visit, so that absent ones cost nothing. They are sorted unless unsorted.
	active   []*Series
	unsorted bool
	// elapsed is sampling time, which no step of the clock can change. swept is when absent series last expired.
	elapsed, swept time.Duration

	round    Round
	findings incident.Input
}

// New returns a pipeline that knows nothing.
func New(settings Settings) *Pipeline {
	return &Pipeline{host: host{model: learn.NewHost(settings.host())}, tracker: new(incident.Tracker), settings: settings, series: map[string]*Series{}}
}

// Configure changes the settings and keeps what was learned.
func (p *Pipeline) Configure(settings Settings) {
	p.settings = settings
	p.host.model.Configure(settings.host())
	for _, s := range p.series {
		p.configure(s)
	}
}

func (p *Pipeline) configure(s *Series) {
	s.Rules = p.settings.Rules(s.Observable)
	s.Ignored, s.MinorLimit = s.Rules.Harmless, s.Rules.MinorLimit
	s.group, s.role = place(&s.Observable)
	s.Model.Configure(s.Rules.Learning)
	if s.Forecast == nil && s.RunsOut.Direction != "" {
		s.Forecast = new(runout.Forecast)
	}
}

// Series returns the one of this name, or nil.
func (p *Pipeline) Series(name string) *Series { return p.series[name] }

// Names lists the series, present or not, sorted.
func (p *Pipeline) Names() []string { return slices.Sorted(maps.Keys(p.series)) }

// Absent is for how much sampling time a series has not existed.
func (p *Pipeline) Absent(s *Series) time.Duration { return p.elapsed - s.seen }

// Define returns the series of an observable, with that identity. A new one has been absent for so long.
// It returns nil if there is no room for it.
func (p *Pipeline) Define(o *series.Observable, absent time.Duration) *Series {
	s := p.series[o.Name]
	if s == nil {
		if limit := p.settings.MaxSeries; limit > 0 && len(p.series) >= limit && !p.evict() {
			return nil
		}
		s = &Series{Model: learn.New(learn.Settings{}), seen: p.elapsed - absent}
		s.Explain, p.series[o.Name] = s.explain, s
	} else if s.Equal(o) {
		return s
	}
	s.Observable = *o
	p.configure(s)
	return s
}

func (s *Series) explain() string {
	if s.reason == "" {
		s.reason = s.Model.Explain(s.judged, s.Verdict)
	}
	return s.reason
}

// evict forgets the long-absent series that had learned least, and reports whether there was one.
func (p *Pipeline) evict() bool {
	var victim *Series
	for _, s := range p.series {
		if !s.active && !s.pinned && p.Absent(s) > evictAfter &&
			(victim == nil || cmp.Or(cmp.Compare(s.Model.Samples(), victim.Model.Samples()), cmp.Compare(s.Name, victim.Name)) < 0) {
			victim = s
		}
	}
	if victim != nil {
		p.forget(victim)
	}
	return victim != nil
}

func (p *Pipeline) forget(s *Series) {
	delete(p.series, s.Name)
	p.host.model.Forget(s.Name)
}

func (p *Pipeline) activate(s *Series) {
	if !s.active {
		s.active, p.unsorted, p.active = true, true, append(p.active, s)
	}
}

// Step judges a round of readings, and learns from it.
func (p *Pipeline) Step(in *Input) *Round {
	p.elapsed += in.Interval
	periods, previous := in.Periods.At(in.Time), p.round.Time
	// What lies beyond the end of a shorter round would keep forgotten series, and their models, in memory.
	clear(p.round.Series)
	clear(p.round.Episodes)
	clear(p.findings.Findings)
	p.round = Round{Time: in.Time, Interval: in.Interval, Settling: periods.HasReboot(), Series: p.round.Series[:0], Episodes: p.round.Episodes[:0], host: &p.host.published, tracker: p.tracker}
	p.admit(in)
	p.accept(in, previous)
	p.relate()
	p.findings = incident.Input{Time: in.Time, Interval: in.Interval, Findings: p.findings.Findings[:0], Health: in.Health, Actions: in.Actions, Wishes: in.Wishes}
	kept := p.active[:0]
	for _, s := range p.active {
		p.record(s.Age(in.Time, in.Interval))
		switch at := cmp.Or(s.Time, in.Time); {
		case !s.Known:
			s.Verdict, s.PastLimit, s.Soon, s.judged = learn.Verdict{}, 0, false, time.Time{}
		case s.Time.IsZero() || !at.Equal(s.judged):
			p.judge(s, at, !in.JudgeOnly && !periods.Cover(s.Name))
		}
		p.record(s.Episode)
		exists := s.seen == p.elapsed
		if exists || s.Holding() && !s.Rules.Off {
			p.round.Series, p.findings.Findings = append(p.round.Series, s), append(p.findings.Findings, &s.Finding)
		}
		if s.active = exists || !s.Idle(); s.active {
			kept = append(kept, s)
		}
	}
	clear(p.active[len(kept):])
	p.active = kept
	if !p.settings.SeriesOnly {
		p.judgeHost(periods)
		p.findings.News = p.round.Verdict.News
		p.round.Outcome = p.tracker.Step(&p.settings.Incidents, &p.findings)
		p.host.published.Incident = p.tracker.Newest()
	}
	return &p.round
}

// accept makes a series' level normal where the user has asked for that since its last sample.
func (p *Pipeline) accept(in *Input, previous time.Time) {
	if in.JudgeOnly && previous.IsZero() { // The models are behind history, and their replay will accept.
		return
	}
	for _, period := range in.Periods {
		if period.Reason != series.Accepted || period.From.Before(previous) || !period.From.Before(in.Time) {
			continue
		}
		for _, s := range p.active {
			if (series.Periods{period}).Cover(s.Name) && !period.From.Before(s.Model.Last()) {
				s.Model.Accept()
				s.Release()
				p.host.release()
				s.Accepted = true
			}
		}
	}
}

func (p *Pipeline) record(e *incident.Episode) {
	if e != nil {
		p.round.Episodes = append(p.round.Episodes, e)
	}
}

// admit hands each reading to its series, makes new series up to the limit, and expires old ones.
func (p *Pipeline) admit(in *Input) {
	for _, s := range p.active {
		s.Known, s.Sources, s.Details, s.Accepted, s.NewAnomaly, s.NewBreach = false, nil, nil, false, false, false
	}
	take := func(r *series.Reading, s *Series) bool {
		if s == nil || !s.Equal(&r.Observable) {
			s = p.Define(&r.Observable, 0)
		}
		if s != nil {
			s.Value, s.Time, s.Sources, s.Details, s.seen = r.Value, r.Time, r.Sources, r.Details, p.elapsed
			s.Known = r.Known && !math.IsNaN(r.Value) && !math.IsInf(r.Value, 0)
			p.activate(s)
		}
		return s != nil
	}
	var newcomers []*series.Reading // They come last, so that they push out none that exists.
	for i := range in.Readings {
		r := &in.Readings[i]
		if s := p.series[r.Name]; s != nil {
			take(r, s)
		} else {
			newcomers = append(newcomers, r)
		}
	}
	if p.elapsed-p.swept >= evictAfter {
		p.swept = p.elapsed
		for _, s := range p.series {
			if !s.active && !s.pinned && p.Absent(s) > cmp.Or(s.Lifetime, series.DefaultLifetime) {
				p.forget(s)
			}
		}
	}
	p.round.Refused = slices.ContainsFunc(newcomers, func(r *series.Reading) bool { return !take(r, nil) })
	if p.unsorted {
		slices.SortFunc(p.active, func(a, b *Series) int { return strings.Compare(a.Name, b.Name) })
		p.unsorted = false
	}
}

// relate finds the sources that explain each series. Entropy has those of its traffic, and bandwidth those of
// the commonest packets that flow the same way. History keeps no sources, so there a band comes from the entropy.
func (p *Pipeline) relate() {
	for _, s := range p.active {
		if s.Behind, s.EntropyBand = nil, incident.EntropyBand(s.Sources); s.Sources != nil {
			s.Behind = &s.Reading
		}
	}
	for _, s := range p.active {
		switch {
		case !s.Known:
		case s.EntropyOf != "":
			if traffic := p.series[s.EntropyOf]; traffic != nil && traffic.Known {
				s.Behind, traffic.EntropyBand = traffic.Behind, feed.EntropyBand(s.Value)
			}
		case s.Resource == series.Bandwidth:
			for _, other := range p.active {
				if other.Resource == series.Packets && other.Flow == s.Flow && other.Sources != nil &&
					(s.Behind == nil || other.Sources.Events > s.Behind.Sources.Events) {
					s.Behind = &other.Reading
				}
			}
		}
	}
}

func (p *Pipeline) judge(s *Series, at time.Time, learning bool) {
	if p.settings.Bands {
		s.Band = s.Model.Expect(at)
	}
	if s.judged, s.reason = at, ""; learning {
		s.Verdict = s.Model.Observe(at, s.Value)
	} else {
		s.Verdict = s.Model.Judge(at, s.Value)
	}
	if v := &s.Verdict; p.round.Settling {
		v.Level, v.Alert, v.Micro = min(v.Level, learn.Dev3), false, false
	}
	s.Learned = s.Model.Learned()
	s.checkLimits(p.round.Interval)
	if s.Soon = false; s.RunsOut.Direction != "" { // It goes on while learning is paused, since the disk does.
		s.TimeLeft, s.Soon = s.Forecast.Observe(at, s.RunsOut.Headroom(s.Value), s.Rules.Learning.MinChange)
		s.Soon = s.Soon && !p.round.Settling
	}
	if s.NewAnomaly = s.Verdict.Level == learn.Anomalous && !s.Holds(feed.Anomalous); s.NewAnomaly {
		s.explain() // Readers of the round then need no model.
	}
	s.NewBreach = s.PastLimit != 0 && !s.Watch.Breach.Ongoing()
	p.record(s.Note(p.round.Time, p.round.Interval, p.round.Settling))
}

// checkLimits needs no more time for a breach that was under way before a restart.
func (s *Series) checkLimits(interval time.Duration) {
	if limit := s.Rules.LimitBelow; limit != nil && s.Value < *limit {
		s.PastLimit, s.Limit = learn.Low, *limit
	} else if limit := s.Rules.LimitAbove; limit != nil && s.Value > *limit {
		s.PastLimit, s.Limit = learn.High, *limit
	} else {
		s.PastLimit, s.beyond = 0, 0
		return
	}
	if s.beyond < s.Rules.LimitFor && !s.Watch.Breach.Ongoing() {
		s.PastLimit = 0
	}
	s.beyond += interval
}

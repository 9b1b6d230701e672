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
	"homeostat/internal/exchange/evidence"
	"homeostat/internal/exchange/feed"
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
	Incidents incident.Policy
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
	incident.Outcome
	// Refused is true if new series were left out at the limit.
	Refused bool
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
	// seen is the pipeline's sampling time when the series last existed.
	seen time.Duration
	// active is true while a step must visit it. One that is pinned never expires.
	active, pinned bool
}

// Pipeline is the state that the step carries from round to round. It is not safe for concurrent use.
type Pipeline struct {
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
	return &Pipeline{tracker: new(incident.Tracker), settings: settings, series: map[string]*Series{}}
}

// Configure changes the settings and keeps what was learned.
func (p *Pipeline) Configure(settings Settings) {
	p.settings = settings
	for _, s := range p.series {
		p.configure(s)
	}
}

func (p *Pipeline) configure(s *Series) {
	s.Rules = p.settings.Rules(s.Observable)
	s.Ignored = s.Rules.Harmless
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
	} else if s.Observable.Equal(o) {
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
		delete(p.series, victim.Name)
	}
	return victim != nil
}

func (p *Pipeline) activate(s *Series) {
	if !s.active {
		s.active, p.unsorted, p.active = true, true, append(p.active, s)
	}
}

// Resume takes over the classes that an earlier daemon held, the latest episode of each observable, and its incidents.
func (p *Pipeline) Resume(published []feed.Observable, episodes []evidence.Episode, tracker *incident.Tracker) {
	p.tracker = tracker
	p.tracker.Resume()
	revive := func(name string, describe func(*series.Observable)) *Series {
		o := series.Named(name)
		if s := p.series[name]; s != nil {
			o = s.Observable
		}
		describe(&o)
		s := p.Define(&o, 0)
		if s != nil {
			p.activate(s)
		}
		return s
	}
	for _, o := range published {
		if s := revive(o.Name, func(known *series.Observable) { known.Unit, known.Harmless = o.Unit, o.Harmless }); s != nil {
			s.Resume(o)
		}
	}
	for _, e := range episodes {
		if p.series[e.Observable] == nil && !e.End.IsZero() {
			continue
		}
		if s := revive(e.Observable, func(*series.Observable) {}); s != nil {
			s.Episode = &incident.Episode{Episode: e, Series: s.Observable}
		}
	}
}

// Copy takes the identities of another pipeline's series, and if asked, copies of their models.
func (p *Pipeline) Copy(other *Pipeline, models bool) error {
	for _, theirs := range other.series {
		ours := p.Define(&theirs.Observable, 0)
		if ours == nil || !models {
			continue
		}
		state, err := theirs.Model.MarshalBinary()
		if err == nil {
			ours.Model, err = learn.Restore(state, ours.Rules.Learning)
		}
		if err != nil {
			return err
		}
		if theirs.Forecast != nil {
			ours.Forecast = new(*theirs.Forecast)
		}
	}
	return nil
}

// Unlearn gives every series a model that knows nothing.
func (p *Pipeline) Unlearn() {
	for _, s := range p.series {
		s.Model, s.Forecast = learn.New(s.Rules.Learning), nil
		p.configure(s)
	}
}

// Adopt replaces the models with those of another pipeline, which must not be used again. All else stays.
func (p *Pipeline) Adopt(other *Pipeline) {
	for _, name := range other.Names() {
		theirs, ours := other.series[name], p.series[name]
		if ours == nil {
			ours = p.Define(&theirs.Observable, max(other.Absent(theirs), time.Nanosecond))
		}
		if ours != nil {
			ours.Model, ours.Forecast = theirs.Model, theirs.Forecast
			p.configure(ours)
		}
	}
}

// Step judges a round of readings, and learns from it.
func (p *Pipeline) Step(in *Input) *Round {
	p.elapsed += in.Interval
	periods := in.Periods.At(in.Time)
	p.round = Round{Time: in.Time, Interval: in.Interval, Settling: periods.HasReboot(), Series: p.round.Series[:0], Episodes: p.round.Episodes[:0]}
	p.admit(in)
	p.relate()
	p.findings = incident.Input{Time: in.Time, Interval: in.Interval, Findings: p.findings.Findings[:0], Health: in.Health, Wishes: in.Wishes}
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
	p.round.Outcome = p.tracker.Step(&p.settings.Incidents, &p.findings)
	return &p.round
}

func (p *Pipeline) record(e *incident.Episode) {
	if e != nil {
		p.round.Episodes = append(p.round.Episodes, e)
	}
}

// admit hands each reading to its series, makes new series up to the limit, and expires old ones.
func (p *Pipeline) admit(in *Input) {
	for _, s := range p.active {
		s.Known, s.Sources, s.Details, s.NewAnomaly, s.NewBreach = false, nil, nil, false, false
	}
	take := func(r *series.Reading) bool {
		s := p.Define(&r.Observable, 0)
		if s != nil {
			s.Value, s.Time, s.Sources, s.Details, s.seen = r.Value, r.Time, r.Sources, r.Details, p.elapsed
			s.Known = r.Known && !math.IsNaN(r.Value) && !math.IsInf(r.Value, 0)
			p.activate(s)
		}
		return s != nil
	}
	var newcomers []*series.Reading // They come last, so that they push out none that exists.
	for i := range in.Readings {
		if r := &in.Readings[i]; p.series[r.Name] != nil {
			take(r)
		} else {
			newcomers = append(newcomers, r)
		}
	}
	if p.elapsed-p.swept >= evictAfter {
		p.swept = p.elapsed
		maps.DeleteFunc(p.series, func(_ string, s *Series) bool {
			return !s.active && !s.pinned && p.Absent(s) > cmp.Or(s.Lifetime, series.DefaultLifetime)
		})
	}
	p.round.Refused = slices.ContainsFunc(newcomers, func(r *series.Reading) bool { return !take(r) })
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
	s.Learned, s.PastLimit = s.Model.Learned(), 0
	if limit := s.Rules.LimitBelow; limit != nil && s.Value < *limit {
		s.PastLimit, s.Limit = learn.Low, *limit
	} else if limit := s.Rules.LimitAbove; limit != nil && s.Value > *limit {
		s.PastLimit, s.Limit = learn.High, *limit
	}
	if s.Soon = false; s.RunsOut.Direction != "" { // It goes on while learning is paused, since the disk does.
		s.TimeLeft, s.Soon = s.Forecast.Observe(at, s.RunsOut.Headroom(s.Value), s.Rules.Learning.MinChange)
		s.Soon = s.Soon && !p.round.Settling
	}
	if s.NewAnomaly = s.Verdict.Level == learn.Anomalous && !s.Holds(feed.Anomalous); s.NewAnomaly {
		s.explain() // Readers of the round then need no model.
	}
	s.NewBreach = s.PastLimit != 0 && (s.Watch.Breach.First.IsZero() || s.Watch.Breach.Over)
	p.record(s.Note(p.round.Time, p.round.Interval, p.round.Settling))
}

// Feed gives the round as it is published, without diagnostics.
func (r *Round) Feed() feed.Feed {
	f := feed.Feed{Time: r.Time, IntervalSeconds: r.Interval.Seconds(), Observables: make([]feed.Observable, len(r.Series))}
	for i, s := range r.Series {
		f.Observables[i] = s.describe(r.Time)
	}
	return f
}

// Classes is Feed with nothing but classes, and only the series that are named or may set a class of the whole host.
func (r *Round) Classes(named []string) feed.Feed {
	f := feed.Feed{Time: r.Time, IntervalSeconds: r.Interval.Seconds()}
	for _, s := range r.Series {
		if s.SetsHostClass() || slices.Contains(named, s.Name) {
			f.Observables = append(f.Observables, feed.Observable{Name: s.Name, Harmless: s.Ignored, Classes: s.Classes()})
		}
	}
	return f
}

func (s *Series) describe(now time.Time) feed.Observable {
	v := &s.Verdict
	o := feed.Observable{
		Name: s.Name, Unit: s.Unit, Sensor: s.Sensor, EntropyOf: s.EntropyOf, Harmless: s.Ignored,
		Level: s.Level(), Direction: v.Direction.String(), Score: v.Score, Reason: s.Reason(),
		Samples: s.Model.Samples(), LearnedSeconds: s.Model.Learned().Seconds(), Classes: s.Classes(), Watch: s.Watch,
	}
	if s.Known {
		o.Value = new(s.Value)
	}
	if s.Soon {
		o.TimeLeft = new(math.Round(s.TimeLeft.Seconds()))
	}
	if v.Level != learn.Learning {
		o.Expected, o.Stddev = new(v.Expected), new(v.Stddev)
	} else if band := s.Model.Expect(now); band.Known {
		o.Expected, o.Stddev = new(band.Expected), new(band.Stddev)
	}
	if e := s.Episode; e != nil && (e.Incident != "" || e.Serious()) {
		o.Incident = cmp.Or(e.Incident, e.ID)
	}
	return o
}

package envd

import (
	"slices"
	"strings"
	"time"

	"homeostat/datasets"
	"homeostat/envd/internal/store"
	"homeostat/internal/classexpr"
	"homeostat/internal/feed"
	"homeostat/internal/timeclass"
)

const (
	// A sample speaks for the time until the next, if that comes within lateSteps of its series'
	// usual step, as a feed stays fresh. Otherwise it speaks for one step, and a gap follows.
	lateSteps = 3
	// longestStep is the longest interval, with room for jitter. More than that is always a gap.
	longestStep  = time.Hour + time.Minute
	shortestLife = 10 * time.Second
)

// trial is a backtest under way.
type trial struct {
	expr        *classexpr.Expr
	within      Range
	zone        *time.Location
	periods     store.Periods
	hostClasses []string
	// series are those that can affect the expression.
	series []*triedSeries
	byName map[string]*triedSeries
	// clock is the rhythm of the rounds.
	clock  rhythm
	report Backtest
}

type triedSeries struct {
	*series
	rhythm
	// named is false for a series that matters only through any_anomalous or any_limit.
	named bool
	// classes are those published at the time judged.
	classes []feed.Class
	judged  time.Time
}

// rhythm is when the latest sample came, and how long after the one before.
type rhythm struct {
	last time.Time
	step time.Duration
}

func (r *rhythm) beat(now time.Time, s datasets.Series, i int, interval time.Duration) {
	gap := now.Sub(r.last)
	if gap > longestStep && i+1 < len(s.Times) {
		gap = time.Duration(s.Times[i+1]-s.Times[i]) * time.Millisecond
	}
	if r.last = now; gap <= longestStep {
		r.step = gap
	} else if r.step == 0 {
		r.step = interval
	}
}

// missed reports whether a sample was due in the round at now, and did not come. A series that
// was not in the previous round may merely be out of phase, and is given longer.
func (r *rhythm) missed(now, previous time.Time) bool {
	patience := r.step * 3 / 2
	if r.last.Equal(previous) {
		patience = r.step * 3 / 4
	}
	return !r.last.IsZero() && now.Sub(r.last) > patience
}

// cast chooses the series to judge, and returns the names whose samples give the trial its clock.
func (t *trial) cast(a *Archive) (names []string) {
	var classes []feed.ClassName
	ofAny, needsAll := false, false
	for _, ref := range t.expr.Classes() {
		if class, ok := feed.ParseClass(ref.Name); ok {
			classes, needsAll = append(classes, class), needsAll || class.Kind == feed.Unknown
		}
		ofAny = ofAny || strings.EqualFold(ref.Name, feed.AnyAnomalous) || strings.EqualFold(ref.Name, feed.AnyLimit)
	}
	t.clock.step = a.config.Interval
	for _, o := range a.overview.Observables {
		named := slices.ContainsFunc(classes, func(c feed.ClassName) bool { return c.BelongsTo(o.Name) })
		if named {
			names = append(names, o.Name)
		}
		if named || ofAny {
			s := &triedSeries{series: newSeries(o, a.config), named: named}
			if t.series = append(t.series, s); !s.rules.Off {
				t.byName[o.Name] = s
			}
		}
	}
	if ofAny || needsAll {
		return nil
	}
	return names
}

func (t *trial) round(now time.Time, page []datasets.Series, round []position) {
	if end := t.clock.last.Add(max(lateSteps*t.clock.step, shortestLife)); now.After(end) {
		t.runUntil(t.clock.last.Add(t.clock.step))
	} else {
		t.runUntil(now)
	}
	// The clock takes its step from a series, since two series may tick out of phase.
	first := round[0]
	if times := page[first.series].Times; first.sample > 0 {
		t.clock.last = time.UnixMilli(times[first.sample-1])
	}
	previous := t.clock.last
	t.clock.beat(now, page[first.series], first.sample, t.clock.step)

	justBooted := settling(t.periods, now)
	bands := entropyBands(page, round)
	for _, p := range round {
		samples := page[p.series]
		if s := t.byName[samples.Name]; s != nil {
			s.beat(now, samples, p.sample, t.clock.step)
			s.reading.Value, s.judged = samples.Values[p.sample], now
			s.holds.Expire(now)
			s.classes = s.classify(now, s.judge(now, !t.periods.Covers(samples.Name, now), justBooted), bands[samples.Name])
		}
	}
	for _, s := range t.series {
		if s.missed(now, previous) {
			s.holds.Expire(now)
			s.classes, s.judged = s.holds.Unknown(s.reading.Name), now
		}
	}
}

// entropyBands gives the band of each observable's traffic, where the round has its entropy.
func entropyBands(page []datasets.Series, round []position) map[string]string {
	bands := map[string]string{}
	for _, p := range round {
		if of, ok := strings.CutSuffix(page[p.series].Name, feed.EntropyObservable("")); ok {
			bands[of] = feed.EntropyBand(page[p.series].Values[p.sample])
		}
	}
	return bands
}

// runUntil asks the expression from the latest round until end: at the round, and at each whole
// minute, when time classes change.
func (t *trial) runUntil(end time.Time) {
	from := t.clock.last
	if from.IsZero() {
		return
	}
	if from.Before(t.within.From) {
		from = t.within.From
	}
	if !t.within.To.IsZero() && end.After(t.within.To) {
		end = t.within.To
	}
	for from.Before(end) {
		to := from.Truncate(time.Minute).Add(time.Minute)
		if to.After(end) {
			to = end
		}
		t.record(from.In(t.zone), to.In(t.zone), t.holdsAt(from))
		from = to
	}
}

// holdsAt reads the classes as envagent would from the daemon's feed.
func (t *trial) holdsAt(now time.Time) bool {
	set := []string{feed.EnvdFresh}
	for _, s := range t.series {
		if side, _ := s.checkLimits(); len(s.classes) > 0 && (s.named || s.holds.Has(feed.Anomalous) || side != "") {
			published := feed.Feed{Time: s.judged, IntervalSeconds: longestStep.Seconds(), Observables: []feed.Observable{{Classes: s.classes, Harmless: s.rules.Harmless}}}
			set = append(set, published.Classes(now)...)
		}
	}
	var timeClasses []string
	return t.expr.Holds(func(class string) bool {
		if slices.Contains(set, strings.ToLower(class)) || slices.Contains(t.hostClasses, class) {
			return true
		}
		if timeClasses == nil {
			timeClasses = timeclass.At(now.In(t.zone))
		}
		return slices.Contains(timeClasses, class)
	})
}

func (t *trial) record(from, to time.Time, holds bool) {
	r := &t.report
	if r.From.IsZero() {
		r.From = from
	}
	r.To, r.CoveredSeconds = to, r.CoveredSeconds+to.Sub(from).Seconds()
	switch last := len(r.Episodes) - 1; {
	case !holds:
	case last >= 0 && r.Episodes[last].To.Equal(from):
		r.Episodes[last].To = to
	default:
		r.Episodes = append(r.Episodes, Episode{From: from, To: to})
	}
}

func (t *trial) finish() Backtest {
	t.runUntil(t.clock.last.Add(t.clock.step))
	r := t.report
	for i, e := range r.Episodes {
		r.Episodes[i].Seconds = e.To.Sub(e.From).Seconds()
		r.HeldSeconds += r.Episodes[i].Seconds
	}
	r.Count = len(r.Episodes)
	for _, s := range t.series {
		if s.named && s.last.IsZero() {
			r.WithoutHistory = append(r.WithoutHistory, s.reading.Name)
		}
	}
	return r
}

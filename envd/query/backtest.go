package query

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"homeostat/envd/internal/pipeline"
	"homeostat/internal/class/classexpr"
	"homeostat/internal/class/hostclass"
	"homeostat/internal/class/spelling"
	"homeostat/internal/class/timeclass"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/series"
)

// Backtest says when an expression would have held.
type Backtest struct {
	Expression string `json:"expression"`
	// From and To bound the history that was tried. Both are zero if there was none.
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	// CoveredSeconds leaves out the gaps in that history.
	CoveredSeconds float64   `json:"covered_seconds"`
	HeldSeconds    float64   `json:"held_seconds"`
	Count          int       `json:"count"`
	Episodes       []Episode `json:"episodes"`
	// WithoutHistory are observables that the expression names, and of which there was no sample.
	WithoutHistory []string `json:"without_history"`
	// Notes say what history cannot tell of the expression's classes.
	Notes []string `json:"notes,omitempty"`
}

// Episode is an unbroken time in which an expression held.
type Episode struct {
	From    time.Time `json:"from"`
	To      time.Time `json:"to"`
	Seconds float64   `json:"seconds"`
}

// Backtest judges history from its start with new models, as the daemon would have with its
// present settings and journal, and reports on the range. Time classes are those of zone.
// A misspelt class is an InputError; any other that nothing sets is never set.
func (a *Archive) Backtest(ctx context.Context, expression string, within Range, zone *time.Location) (Backtest, error) {
	hostClasses := hostclass.Local().Classes()
	expr, err := classexpr.Parse(expression)
	if err == nil {
		err = spelling.CheckExpr(expr, hostClasses, a.observableNames())
	}
	if err != nil {
		return Backtest{}, InputError{classexpr.PointAt(expression, err)}
	}
	if err := within.check(); err != nil {
		return Backtest{}, err
	}
	b := &backtest{
		expr: expr, within: within, zone: zone, hostClasses: hostClasses, sampled: map[string]bool{},
		report: Backtest{Expression: expression, Episodes: []Episode{}, WithoutHistory: []string{}},
	}
	if _, err = a.replay(ctx, b.choose(a.observableNames()), within.To, false, b.visit); err != nil {
		return b.report, err
	}
	b.runUntil(b.last.Add(b.step))
	r := b.report
	for i, e := range r.Episodes {
		r.Episodes[i].Seconds = e.To.Sub(e.From).Seconds()
		r.HeldSeconds += r.Episodes[i].Seconds
	}
	r.Count = len(r.Episodes)
	r.WithoutHistory = append(r.WithoutHistory, slices.DeleteFunc(b.named, func(name string) bool { return b.sampled[name] })...)
	return r, nil
}

const (
	// A round speaks for the time until the next, if that comes within lateSteps of the usual
	// step, as a feed stays fresh. Otherwise it speaks for one step, and a gap follows.
	lateSteps = 3
	// longestStep is the longest interval, with room for jitter. More than that is always a gap.
	longestStep  = time.Hour + time.Minute
	shortestLife = 10 * time.Second
)

// backtest is one under way.
type backtest struct {
	expr        *classexpr.Expr
	within      Range
	zone        *time.Location
	hostClasses []string
	// named are the observables that have a class in the expression, and sampled those of them that history has had.
	named   []string
	sampled map[string]bool
	// feed is what matters of the latest round, which was at last.
	feed   feed.Feed
	last   time.Time
	step   time.Duration
	report Backtest
}

// choose returns the observables whose history is needed, or none for all.
func (b *backtest) choose(observables []string) []string {
	needsAll := false
	for _, ref := range b.expr.Classes() {
		class, ok := feed.ParseClass(ref.Name)
		// Only the others' samples can show that one is unknown.
		needsAll = needsAll || class.Kind == feed.Unknown || slices.Contains(feed.HostClasses(), strings.ToLower(ref.Name))
		if !ok {
			continue
		}
		b.named = append(b.named, slices.DeleteFunc(slices.Clone(observables), func(name string) bool { return !class.BelongsTo(name) })...)
		if class.Entropy {
			b.report.Notes = append(b.report.Notes, fmt.Sprintf("%s is worked out from the stored samples of %s; it counts as not set wherever history lacks them, as imported history does",
				class, series.EntropyName(class.Observable)))
		}
	}
	slices.Sort(b.named)
	if b.named = slices.Compact(b.named); needsAll {
		return nil
	}
	return b.named
}

func (b *backtest) visit(round *pipeline.Round) {
	if end := b.last.Add(max(lateSteps*b.step, shortestLife)); round.Time.After(end) {
		b.runUntil(b.last.Add(b.step))
	} else {
		b.runUntil(round.Time)
	}
	b.last, b.step = round.Time, min(round.Interval, longestStep)
	b.feed = round.Classes(b.named)
	b.feed.IntervalSeconds = longestStep.Seconds()
	for _, name := range b.named {
		if slices.ContainsFunc(b.feed.Observables, func(o feed.Observable) bool { return o.Name == name }) {
			b.sampled[name] = true
		} else if b.sampled[name] {
			unknown := feed.ClassName{Observable: name, Kind: feed.Unknown}
			b.feed.Observables = append(b.feed.Observables, feed.Observable{Name: name, Classes: []feed.Class{{Name: unknown.String()}}})
		}
	}
}

// runUntil asks the expression from the latest round until end: at the round, and at each whole
// minute, when time classes change.
func (b *backtest) runUntil(end time.Time) {
	from := b.last
	if from.IsZero() {
		return
	}
	if from.Before(b.within.From) {
		from = b.within.From
	}
	if !b.within.To.IsZero() && end.After(b.within.To) {
		end = b.within.To
	}
	for from.Before(end) {
		to := from.Truncate(time.Minute).Add(time.Minute)
		if to.After(end) {
			to = end
		}
		b.record(from.In(b.zone), to.In(b.zone), b.holdsAt(from))
		from = to
	}
}

// holdsAt reads the classes as envagent would from the daemon's feed.
func (b *backtest) holdsAt(now time.Time) bool {
	set := b.feed.Classes(now)
	var timeClasses []string
	return b.expr.Holds(func(class string) bool {
		if slices.Contains(set, strings.ToLower(class)) || slices.Contains(b.hostClasses, class) {
			return true
		}
		if timeClasses == nil {
			timeClasses = timeclass.At(now.In(b.zone))
		}
		return slices.Contains(timeClasses, class)
	})
}

func (b *backtest) record(from, to time.Time, holds bool) {
	r := &b.report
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

package envd

import (
	"context"
	"fmt"
	"time"

	"homeostat/datasets"
	"homeostat/internal/classexpr"
	"homeostat/internal/feed"
	"homeostat/internal/hostclass"
	"homeostat/internal/spelling"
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
	t := &trial{
		expr: expr, within: within, zone: zone, periods: a.overview.Periods, hostClasses: hostClasses,
		byName: map[string]*triedSeries{}, report: Backtest{Expression: expression, Episodes: []Episode{}, WithoutHistory: []string{}},
	}
	for _, ref := range expr.Classes() {
		if class, ok := feed.ParseClass(ref.Name); ok && class.Entropy {
			t.report.Notes = append(t.report.Notes, fmt.Sprintf("%s is worked out from the stored samples of %s; it counts as not set wherever history lacks them, as imported history does",
				class, feed.EntropyObservable(class.Observable)))
		}
	}
	names := t.cast(a)
	err = a.history(ctx, names, Range{To: within.To}, func(page []datasets.Series) error {
		return rounds(page, func(unixMilli int64, round []position) error {
			t.round(time.UnixMilli(unixMilli), page, round)
			return ctx.Err()
		})
	})
	return t.finish(), err
}

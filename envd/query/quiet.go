package query

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"homeostat/envd/query/internal/quiet"
	"homeostat/internal/units"
	"homeostat/learn"
)

const (
	quietDay   = 24 * time.Hour
	longestJob = 3 * quietDay
)

// QuietOptions describe a job.
type QuietOptions struct {
	For time.Duration
	// By are the observables that should be calm. The default is cpu and loadavg.
	By []string
	// Count is the most windows to name.
	Count int
	// Now starts the coming week. Cron lines and classes are in its zone.
	Now time.Time
}

// Quiet is the calmest times of the coming week, the best first.
type Quiet struct {
	ForSeconds float64        `json:"for_seconds"`
	By         []string       `json:"by"`
	Windows    []quiet.Window `json:"windows"`
	// Notes say where too little has been learned.
	Notes []string `json:"notes"`
}

// Check reports a mistake in the options as an InputError.
func (o QuietOptions) Check() error {
	if o.For <= 0 || o.For > longestJob {
		return BadInput("--for is how long the job takes, 3d at most, as in --for 45m")
	}
	if o.Count < 1 {
		return BadInput("--count is 1 or more")
	}
	return nil
}

// Quiet finds the calmest times for a job. If too little has been learned it names none, and its notes say why.
func (a *Archive) Quiet(ctx context.Context, o QuietOptions) (Quiet, error) {
	report := Quiet{ForSeconds: o.For.Seconds(), By: []string{}, Windows: []quiet.Window{}, Notes: []string{}}
	asked := o.By
	if len(asked) == 0 {
		asked = slices.DeleteFunc([]string{"cpu", "loadavg"}, func(name string) bool { return !slices.Contains(a.observableNames(), name) })
	}
	names, err := a.resolve(asked)
	if err = cmp.Or(o.Check(), err); err != nil {
		return report, err
	}
	var outlooks []quiet.Outlook
	for _, name := range names {
		observable, _ := a.Observable(name) // It has been resolved.
		model, err := a.model(ctx, name)
		if err != nil {
			return report, err
		}
		learned := units.FormatDuration(model.Learned())
		if model.Samples() < learn.WarmUp || model.Learned() < quietDay-time.Hour {
			report.Notes = append(report.Notes, fmt.Sprintf("too little is learned of %s: %d samples over %s, and it takes %d samples and a day", name, model.Samples(), learned, learn.WarmUp))
			continue
		}
		if model.Learned() < 7*quietDay-time.Hour {
			report.Notes = append(report.Notes, fmt.Sprintf("only %s of %s is learned; the days not yet seen are guessed from the others", learned, name))
		}
		report.By, outlooks = append(report.By, name), append(outlooks, quiet.NewOutlook(observable, model, o.Now, o.For))
	}
	// An answer that ignored an observable which was asked for would mislead.
	if len(outlooks) > 0 && (len(o.By) == 0 || len(outlooks) == len(names)) {
		report.Windows = quiet.Calmest(outlooks, o.Now, o.For, o.Count)
	}
	return report, nil
}

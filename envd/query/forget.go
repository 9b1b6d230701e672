package query

import (
	"context"
	"time"

	"homeostat/internal/series"
)

// Period is a stretch of time that stays in history but is not learned.
type Period struct {
	// From is inclusive, To exclusive.
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	// Observables are those that it applies to. None means all.
	Observables []string `json:"observables"`
	// Reason is "forgotten", "reboot", "silence" or "accepted".
	Reason string `json:"reason"`
}

func publicPeriod(p series.Period) Period {
	return Period{p.From.Local(), p.To.Local(), append([]string{}, p.Observables...), p.Reason}
}

// ForgetReport says what Forget did.
type ForgetReport struct {
	Period
	// Samples is how many the period holds so far.
	Samples int `json:"samples"`
	// Changed is false if the period was forgotten already.
	Changed bool `json:"changed"`
}

// Periods lists what is not learned, in the order in which it was recorded.
func (a *Archive) Periods() []Period {
	periods := []Period{}
	for _, p := range a.overview.Periods {
		periods = append(periods, publicPeriod(p))
	}
	return periods
}

// Forget takes a range out of what was learned about the named observables, or all. History keeps it.
func (a *Archive) Forget(ctx context.Context, names []string, within Range) (ForgetReport, error) {
	names, err := a.resolve(names)
	if err != nil {
		return ForgetReport{}, err
	}
	if within.From.IsZero() || within.To.IsZero() {
		return ForgetReport{}, BadInput("give both --from and --to")
	}
	period := series.Period{From: within.From.Round(0), To: within.To.Round(0), Observables: names, Reason: series.Forgotten}
	report := ForgetReport{Period: publicPeriod(period)}
	err = a.history(ctx, names, within, func(page []series.History) error {
		for _, s := range page {
			report.Samples += len(s.Times)
		}
		return nil
	})
	if err != nil {
		return report, err
	}
	if report.Changed, err = a.client.SetForgotten(ctx, period, true); err != nil {
		return report, err
	}
	return report, a.refresh(ctx)
}

// Unforget has a period learned after all. Periods are numbered from 1.
func (a *Archive) Unforget(ctx context.Context, number int) (Period, error) {
	if number < 1 || number > len(a.overview.Periods) {
		return Period{}, BadInput("there is no period %d; `envd forget --list` gives their numbers", number)
	}
	period := a.overview.Periods[number-1]
	if _, err := a.client.SetForgotten(ctx, period, false); err != nil {
		return Period{}, err
	}
	return publicPeriod(period), a.refresh(ctx)
}

// Accept makes the present level of the named observables, or of all, normal from the next sample on.
// It is kept with the periods, so it outlasts a rebuild and can be undone.
func (a *Archive) Accept(ctx context.Context, names []string, now time.Time) (Period, error) {
	names, err := a.resolve(names)
	if err != nil {
		return Period{}, err
	}
	from := now.Round(0).Truncate(time.Millisecond)
	if !from.After(a.overview.Newest) {
		from = a.overview.Newest.Add(time.Millisecond)
	}
	period := series.Period{From: from, To: from.Add(time.Millisecond), Observables: names, Reason: series.Accepted}
	_, err = a.client.SetForgotten(ctx, period, true)
	return publicPeriod(period), err
}

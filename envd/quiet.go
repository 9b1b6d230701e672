package envd

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"homeostat/internal/units"
	"homeostat/learn"
	"homeostat/sensors"
)

const (
	quietSlot = 5 * time.Minute
	// Windows start on the quarter hour, which keeps their class expressions short.
	quietStep = 15 * time.Minute
	// quietApart is the least time between two windows, so that each is a real alternative.
	quietApart = 2 * time.Hour
	quietDay   = 24 * time.Hour
	quietWeek  = 7 * quietDay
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
	ForSeconds float64       `json:"for_seconds"`
	By         []string      `json:"by"`
	Windows    []QuietWindow `json:"windows"`
	// Notes say where too little has been learned.
	Notes []string `json:"notes"`
}

// QuietWindow is one time for the job.
type QuietWindow struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	// Busy runs from 0, the calmest that each observable gets in the week, to 1, the busiest.
	Busy float64 `json:"busy"`
	// Expected is the mean of each observable.
	Expected map[string]float64 `json:"expected"`
	// Cron is the five time fields that start a job at From each week.
	Cron string `json:"cron"`
	// Classes is an expression that holds throughout the window each week.
	Classes string `json:"classes"`
}

// Check reports a mistake in the options as an InputError.
func (o QuietOptions) Check() error {
	if o.For <= 0 || o.For > longestJob {
		return badInput("--for is how long the job takes, 3d at most, as in --for 45m")
	}
	if o.Count < 1 {
		return badInput("--count is 1 or more")
	}
	return nil
}

// Quiet finds the calmest times for a job. If too little has been learned it names none, and its notes say why.
func (a *Archive) Quiet(ctx context.Context, o QuietOptions) (Quiet, error) {
	report := Quiet{ForSeconds: o.For.Seconds(), By: []string{}, Windows: []QuietWindow{}, Notes: []string{}}
	asked := o.By
	if len(asked) == 0 {
		asked = slices.DeleteFunc([]string{"cpu", "loadavg"}, func(name string) bool { return !slices.Contains(a.Names(), name) })
	}
	names, err := a.resolve(asked)
	if err = cmp.Or(o.Check(), err); err != nil {
		return report, err
	}
	start := o.Now.Truncate(quietStep).Add(quietStep)
	var outlooks []quietOutlook
	for _, name := range names {
		observable, _ := a.Observable(name) // It has been resolved.
		model, err := a.Model(ctx, name)
		if err != nil {
			return report, err
		}
		learned := units.FormatDuration(model.Learned())
		if model.Samples() < learn.WarmUp || model.Learned() < quietDay-time.Hour {
			report.Notes = append(report.Notes, fmt.Sprintf("too little is learned of %s: %d samples over %s, and it takes %d samples and a day", name, model.Samples(), learned, learn.WarmUp))
			continue
		}
		if model.Learned() < quietWeek-time.Hour {
			report.Notes = append(report.Notes, fmt.Sprintf("only %s of %s is learned; the days not yet seen are guessed from the others", learned, name))
		}
		report.By, outlooks = append(report.By, name), append(outlooks, newQuietOutlook(observable, model, start, quietWeek+o.For))
	}
	// An answer that ignored an observable which was asked for would mislead.
	if len(outlooks) > 0 && (len(o.By) == 0 || len(outlooks) == len(names)) {
		report.Windows = calmest(outlooks, start, o)
	}
	return report, nil
}

// quietOutlook is an observable's forecast, slot by slot. A slot that it knows nothing of is NaN.
type quietOutlook struct {
	name           string
	expected, busy []float64
}

// newQuietOutlook counts a slot as busy as its expected value and one deviation, so that of two
// equally low times the steadier wins. Where more is harmless, as of free memory, less is busier.
func newQuietOutlook(o sensors.Observable, model *learn.Model, start time.Time, length time.Duration) quietOutlook {
	outlook := quietOutlook{name: o.Name}
	low, high := math.Inf(1), math.Inf(-1)
	for since := quietSlot / 2; since < length+quietSlot; since += quietSlot {
		band := model.Expect(start.Add(since))
		busy := band.Expected + band.Above
		if o.HarmlessHigh && !o.HarmlessLow {
			busy = band.Below - band.Expected
		}
		if band.Known {
			low, high = min(low, busy), max(high, busy)
		} else {
			busy = math.NaN()
		}
		outlook.expected, outlook.busy = append(outlook.expected, band.Expected), append(outlook.busy, busy)
	}
	// An observable whose whole week differs by less than matters has little say.
	span := max(high-low, o.MinChange, math.SmallestNonzeroFloat64)
	for i, busy := range outlook.busy {
		outlook.busy[i] = (busy - low) / span
	}
	return outlook
}

func calmest(outlooks []quietOutlook, start time.Time, o QuietOptions) []QuietWindow {
	mean := func(values []float64) (sum float64) {
		for _, value := range values {
			sum += value / float64(len(values))
		}
		return sum
	}
	slots := int((o.For + quietSlot - 1) / quietSlot)
	var all []QuietWindow
	for since := time.Duration(0); since < quietWeek; since += quietStep {
		w := QuietWindow{From: start.Add(since), To: start.Add(since + o.For), Expected: map[string]float64{}}
		first := int(since / quietSlot)
		for _, outlook := range outlooks {
			busy := outlook.busy[first : first+slots]
			w.Busy += (mean(busy) + slices.Max(busy)) / 2 / float64(len(outlooks))
			w.Expected[outlook.name] = mean(outlook.expected[first : first+slots])
		}
		if !math.IsNaN(w.Busy) && !nearClockChange(w.From, w.To) {
			all = append(all, w)
		}
	}
	slices.SortStableFunc(all, func(a, b QuietWindow) int { return cmp.Compare(a.Busy, b.Busy) })
	chosen := []QuietWindow{}
	for _, w := range all {
		tooNear := func(other QuietWindow) bool {
			apart := w.From.Sub(other.From).Abs()
			return min(apart, quietWeek-apart) < o.For+quietApart // Cron repeats the week.
		}
		if len(chosen) < o.Count && !slices.ContainsFunc(chosen, tooNear) {
			w.Cron = fmt.Sprintf("%d %d * * %d", w.From.Minute(), w.From.Hour(), w.From.Weekday())
			w.Classes = classesDuring(w.From, w.To)
			chosen = append(chosen, w)
		}
	}
	return chosen
}

// nearClockChange reports whether daylight saving could skip or repeat a part of a window.
func nearClockChange(from, to time.Time) bool {
	_, before := from.Add(-time.Hour).Zone()
	_, after := to.Add(time.Hour).Zone()
	return before != after
}

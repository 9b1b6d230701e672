// Package quiet finds the calmest times of the coming week for a job.
package quiet

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"homeostat/internal/series"
	"homeostat/learn"
)

const (
	slotTime = 5 * time.Minute
	// Windows start on the quarter hour, which keeps their class expressions short.
	step = 15 * time.Minute
	// leastApart is the least time between two windows, so that each is a real alternative.
	leastApart = 2 * time.Hour
	day        = 24 * time.Hour
	week       = 7 * day
)

// Window is one time for the job.
type Window struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	// Busy runs from 0, the Calmest that each observable gets in the week, to 1, the busiest.
	Busy float64 `json:"busy"`
	// Expected is the mean of each observable.
	Expected map[string]float64 `json:"expected"`
	// Cron is the five time fields that start a job at From each week.
	Cron string `json:"cron"`
	// Classes is an expression that holds throughout the window each week.
	Classes string `json:"classes"`
}

// Outlook is an observable's forecast, slot by slot. A slot that it knows nothing of is NaN.
type Outlook struct {
	name           string
	expected, busy []float64
}

// NewOutlook counts a slot as busy as its expected value and one deviation, so that of two
// equally low times the steadier wins. Where more is harmless, as of free memory, less is busier.
func NewOutlook(o series.Observable, model *learn.Model, now time.Time, job time.Duration) Outlook {
	start, length := firstStart(now), week+job
	outlook := Outlook{name: o.Name}
	low, high := math.Inf(1), math.Inf(-1)
	for since := slotTime / 2; since < length+slotTime; since += slotTime {
		band := model.Expect(start.Add(since))
		busy := band.Expected + band.Above
		if o.Harmless.High && !o.Harmless.Low {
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

func firstStart(now time.Time) time.Time { return now.Truncate(step).Add(step) }

// Calmest names at most count windows, the best first. The outlooks must be for the same now and job.
func Calmest(outlooks []Outlook, now time.Time, job time.Duration, count int) []Window {
	start := firstStart(now)
	mean := func(values []float64) (sum float64) {
		for _, value := range values {
			sum += value / float64(len(values))
		}
		return sum
	}
	slots := int((job + slotTime - 1) / slotTime)
	var all []Window
	for since := time.Duration(0); since < week; since += step {
		w := Window{From: start.Add(since), To: start.Add(since + job), Expected: map[string]float64{}}
		first := int(since / slotTime)
		for _, outlook := range outlooks {
			busy := outlook.busy[first : first+slots]
			w.Busy += (mean(busy) + slices.Max(busy)) / 2 / float64(len(outlooks))
			w.Expected[outlook.name] = mean(outlook.expected[first : first+slots])
		}
		if !math.IsNaN(w.Busy) && !nearClockChange(w.From, w.To) {
			all = append(all, w)
		}
	}
	slices.SortStableFunc(all, func(a, b Window) int { return cmp.Compare(a.Busy, b.Busy) })
	chosen := []Window{}
	for _, w := range all {
		tooNear := func(other Window) bool {
			apart := w.From.Sub(other.From).Abs()
			return min(apart, week-apart) < job+leastApart // Cron repeats the week.
		}
		if len(chosen) < count && !slices.ContainsFunc(chosen, tooNear) {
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

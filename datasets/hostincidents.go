package datasets

import (
	"math/rand/v2"
	"slices"
	"time"

	"homeostat/learn"
)

// Incident is a fault planted on the simulated host, from From until just before To.
type Incident struct {
	// Name is one of those that PlanIncidents gives, and decides what happens.
	Name     string
	From, To time.Time
	// Observables are those that plainly move in Direction. Others may follow them.
	Observables []string
	Direction   learn.Direction
}

type fault struct {
	name        string
	hour        int // When it starts, in local time.
	length      time.Duration
	observables []string
	direction   learn.Direction
	// apply changes the host's work, when the given share of the fault's time has passed.
	apply func(w *work, progress float64)
}

var faults = []fault{
	{"web flood", 21, 40 * time.Minute, []string{"wwws_in", "www_in", "cpu", "net_out"}, learn.High,
		func(w *work, _ float64) { w.web += 550 }},
	{"spam run", 0, 90 * time.Minute, []string{"smtp_out"}, learn.High,
		func(w *work, _ float64) { w.mailOut += 140 }},
	{"runaway processes", 15, 30 * time.Minute, []string{"otherprocs", "loadavg", "cpu"}, learn.High,
		func(w *work, _ float64) { w.processes, w.cpu = w.processes+320, w.cpu+70 }},
	{"web outage", 10, 50 * time.Minute, []string{"wwws_in"}, learn.Low,
		func(w *work, _ float64) { w.web = 0 }},
	{"memory leak", 13, 5 * time.Hour, []string{"mem_used"}, learn.High,
		func(w *work, progress float64) { w.memory += 60 * progress }},
	{"password guessing", 23, 45 * time.Minute, []string{"ssh_in"}, learn.High,
		func(w *work, _ float64) { w.logins += 70 }},
	{"disk filling", 18, 2 * time.Hour, []string{"diskfree"}, learn.Low,
		func(w *work, progress float64) { w.disk, w.written = w.disk+45*progress, w.written+30*mebibyte }},
}

// PlanIncidents spreads up to seven incidents, each of another kind, over the working days between
// from and to, one a day at most, in order of time. Days and hours are those of from's zone.
func PlanIncidents(seed uint64, from, to time.Time) []Incident {
	var days []time.Time
	year, month, date := from.Date()
	for d := time.Date(year, month, date, 12, 0, 0, 0, from.Location()); d.Before(to); d = d.AddDate(0, 0, 1) {
		if d.Weekday() != time.Saturday && d.Weekday() != time.Sunday {
			days = append(days, d)
		}
	}
	random := rand.New(rand.NewPCG(seed, 2))
	count := min(len(faults), len(days))
	var plan []Incident
	for i, kind := range random.Perm(len(faults))[:count] {
		f, d := faults[kind], days[(2*i+1)*len(days)/(2*count)]
		start := time.Date(d.Year(), d.Month(), d.Day(), f.hour, random.IntN(15), 0, 0, d.Location())
		if end := start.Add(f.length); !start.Before(from) && !end.After(to) {
			plan = append(plan, Incident{f.name, start, end, slices.Clone(f.observables), f.direction})
		}
	}
	return plan
}

func (i Incident) disturb(w *work, now time.Time) {
	if now.Before(i.From) || !now.Before(i.To) {
		return
	}
	for _, f := range faults {
		if f.name == i.Name {
			f.apply(w, now.Sub(i.From).Seconds()/i.To.Sub(i.From).Seconds())
		}
	}
}

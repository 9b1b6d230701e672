package score

import (
	"slices"
	"sort"

	"homeostat/learn"
)

// Times are in milliseconds.
const (
	warmUp     = 3 * 24 * alarmGap
	warmUpRows = 120
	// Labels closer than nearby are one event, and rows this close to an event are not held against the learner.
	nearby = 30 * 60_000
	// alarmGap is how long a false alarm may last before it counts again.
	alarmGap = 60 * 60_000
)

// Events counts what an operator would notice, over any number of series.
type Events struct {
	Labelled, Caught, FalseAlarms, Alerts int
	// Told counts the events with an alert in or near them, and FalseAlerts the alerts away from any event.
	Told, FalseAlerts int
	// Milli is the time scored.
	Milli int64
	// Quiet counts the rows away from any event, by level.
	Quiet [learn.Anomalous + 1]int
}

// Add scores a series, which is not empty, but for its first days.
func (e *Events) Add(rows []Row) {
	e.add(rows, max(rows[0].Milli+warmUp, rows[min(warmUpRows, len(rows)-1)].Milli))
}

// AddAll scores all of the rows, which follow others that were only learned.
func (e *Events) AddAll(rows []Row) { e.add(rows, rows[0].Milli) }

func (e *Events) add(rows []Row, from int64) {
	e.Milli += max(0, rows[len(rows)-1].Milli-from)
	events := joinNearby(rows)
	for _, event := range events {
		if rows[event.start].Milli < from {
			continue
		}
		e.Labelled++
		withNeighbours := rows[max(0, event.start-1):min(len(rows), event.end+1)]
		if slices.ContainsFunc(withNeighbours, func(r Row) bool { return r.Level == learn.Anomalous }) {
			e.Caught++
		}
		first := sort.Search(len(rows), func(i int) bool { return rows[i].Milli >= rows[event.start].Milli-nearby })
		end := sort.Search(len(rows), func(i int) bool { return rows[i].Milli > rows[event.end-1].Milli+nearby })
		if slices.ContainsFunc(rows[min(first, max(0, event.start-1)):max(end, min(len(rows), event.end+1))], func(r Row) bool { return r.Alert }) {
			e.Told++
		}
	}
	var nextAlarm int64
	for i := sort.Search(len(rows), func(i int) bool { return rows[i].Milli >= from }); i < len(rows); i++ {
		row := rows[i]
		if row.Alert {
			e.Alerts++
		}
		for len(events) > 0 && i > events[0].end && row.Milli > rows[events[0].end-1].Milli+nearby {
			events = events[1:]
		}
		if len(events) > 0 && (i >= events[0].start-1 || row.Milli >= rows[events[0].start].Milli-nearby) {
			continue
		}
		if e.Quiet[row.Level]++; row.Alert {
			e.FalseAlerts++
		}
		if row.Level == learn.Anomalous && row.Milli >= nextAlarm {
			e.FalseAlarms++
			nextAlarm = row.Milli + alarmGap
		}
	}
}

func joinNearby(rows []Row) []window {
	var events []window
	for _, w := range windows(rows) {
		if len(events) == 0 || rows[w.start].Milli >= rows[events[len(events)-1].end-1].Milli+nearby {
			events = append(events, w)
		}
		events[len(events)-1].end = w.end
	}
	return events
}

// PercentFrom is the share of the rows away from any event that are at a level or above it.
func (e *Events) PercentFrom(level learn.Level) float64 {
	var above, all float64
	for l, count := range e.Quiet {
		if all += float64(count); learn.Level(l) >= level {
			above += float64(count)
		}
	}
	return 100 * Ratio(above, all)
}

package pipeline

import (
	"cmp"
	"math"
	"slices"
	"time"

	"homeostat/envd/internal/incident"
	"homeostat/internal/exchange/feed"
	"homeostat/learn"
)

// Feed gives the round as it is published, without diagnostics.
func (r *Round) Feed() feed.Feed {
	f := feed.Feed{Time: r.Time, IntervalSeconds: r.Interval.Seconds(), Host: *r.host, Observables: make([]feed.Observable, len(r.Series))}
	numbers := make([]numbers, len(r.Series))
	for i, s := range r.Series {
		f.Observables[i] = s.describe(r.Time, &numbers[i])
	}
	return f
}

// Classes is Feed with nothing but classes, and only the series that are named or may set a class of the whole host.
func (r *Round) Classes(named []string) feed.Feed {
	f := feed.Feed{Time: r.Time, IntervalSeconds: r.Interval.Seconds(), Host: *r.host}
	for _, s := range r.Series {
		if s.SetsHostClass() || slices.Contains(named, s.Name) {
			f.Observables = append(f.Observables, feed.Observable{Name: s.Name, Kind: s.Subject.Kind, Harmless: s.Ignored, Classes: s.Classes()})
		}
	}
	return f
}

// numbers are what an observable of the feed points to, so that those of a round are one allocation.
type numbers struct{ value, expected, stddev float64 }

func (s *Series) describe(now time.Time, n *numbers) feed.Observable {
	v := &s.Verdict
	o := feed.Observable{
		Name: s.Name, Unit: s.Unit, Sensor: s.Sensor, EntropyOf: s.EntropyOf, Harmless: s.Ignored,
		Level: s.Level(), Direction: v.Direction.String(), Score: v.Score, Reason: s.Reason(),
		Samples: s.Model.Samples(), LearnedSeconds: s.Model.Learned().Seconds(), Classes: s.Classes(), Watch: s.Watch,
		Incident: s.IncidentID(),
	}
	if s.Subject.Kind.Workload() {
		o.Kind, o.Label = s.Subject.Kind, s.Subject.Label
	}
	if s.Known {
		n.value, o.Value = s.Value, &n.value
	}
	if s.Soon {
		o.TimeLeft = new(math.Round(s.TimeLeft.Seconds()))
	}
	if v.Level != learn.Learning {
		n.expected, n.stddev, o.Expected, o.Stddev = v.Expected, v.Stddev, &n.expected, &n.stddev
	} else if band := s.Model.Expect(now); band.Known {
		n.expected, n.stddev, o.Expected, o.Stddev = band.Expected, band.Stddev, &n.expected, &n.stddev
	}
	return o
}

// Open describes the incidents that are open after the round, oldest first.
func (r *Round) Open() []incident.Update { return r.tracker.Open(r.Time) }

// IncidentID is that of the incident that the series is part of, or else of its own serious episode, if any.
func (s *Series) IncidentID() string {
	if e := s.Episode; e != nil && (e.Incident != "" || e.Serious()) {
		return cmp.Or(e.Incident, e.ID)
	}
	return ""
}

// Host is the verdict on the whole host, as it is published.
func (r *Round) Host() feed.Host { return *r.host }

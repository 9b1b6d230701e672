// Package graph turns models and history into pictures and columns.
//
// It draws on gonum/plot's canvases with axes of its own, and loads its two fonts only while it
// draws, so a program that links it pays almost nothing until then.
package graph

import (
	"math"
	"time"

	"homeostat/graph/internal/chart"
	"homeostat/learn"
)

// Series is one observable, as far as a picture needs it. Only Name is required.
type Series struct {
	// Name and Description are shown as plain text, whatever they hold.
	Name, Description string
	// Unit is the base unit as the feed spells it: "percent", "bytes", "bytes/s", "1/s",
	// "seconds", "celsius", "count", or nothing.
	Unit string
	// Source is small print that says where the samples came from, such as the host's name.
	Source string
	// Zone is where times are read and the week is counted. Default UTC.
	Zone *time.Location
	// Model gives the normal week and the distribution. History needs none.
	Model *learn.Model
	// Points are in order of time, with finite values. A time with no reading is left out.
	Points []Point
	// Incidents are shaded, and their peaks are marked.
	Incidents []Incident
	// Limit, if not nil, is a fixed limit, which recent history shows as a line.
	Limit *float64
	// RunsOut, if not zero, is when the series is forecast to reach its Limit. Recent history then goes on until then,
	// or for as long again as it has lasted.
	RunsOut time.Time
	// From and To bound the recent history. They default to the first and the last point.
	// The week that holds To is "this week".
	From, To time.Time
}

// Point is a sample, and what was expected of it.
type Point struct {
	Time            time.Time
	Value, Expected float64
	// Below and Above are one deviation on each side of Expected.
	Below, Above float64
	// Level is learn.Learning, the zero value, for a sample that has no band.
	Level learn.Level
}

// Incident is a time in which a series was anomalous, from its first sample to its last.
type Incident struct{ From, To time.Time }

// Record adds a sample as it was judged, with the band that the model gave just before.
// An anomalous sample opens an incident or extends the last, which goes on while samples stay three deviations out.
func (s *Series) Record(t time.Time, band learn.Band, v learn.Verdict) {
	p := Point{Time: t, Value: v.Value, Expected: v.Expected, Below: band.Below, Above: band.Above, Level: v.Level}
	if v.Value < v.Expected {
		p.Below = v.Stddev
	} else {
		p.Above = v.Stddev
	}
	goesOn := v.Level == learn.Dev3 && s.endsInIncident()
	s.Points = append(s.Points, p)
	if v.Level != learn.Anomalous && !goesOn {
		return
	}
	if v.Alert || len(s.Incidents) == 0 {
		s.Incidents = append(s.Incidents, Incident{From: t})
	}
	s.Incidents[len(s.Incidents)-1].To = t
}

func (s Series) endsInIncident() bool {
	return len(s.Points) > 0 && len(s.Incidents) > 0 && s.Incidents[len(s.Incidents)-1].To.Equal(s.Points[len(s.Points)-1].Time)
}

// Format is a kind of picture file, named by its extension.
type Format string

// The formats of pictures.
const (
	PNG Format = "png"
	SVG Format = "svg"
)

// newSheet starts a picture of a size in points. A PNG has two pixels to the point.
func newSheet(format Format, width, height float64) *chart.Sheet {
	if format == SVG {
		return chart.NewSVG(width, height)
	}
	return chart.NewPNG(width, height, 2)
}

func (s Series) zone() *time.Location {
	if s.Zone == nil {
		return time.UTC
	}
	return s.Zone
}

// period is From and To with their defaults, in the series' zone.
func (s Series) period() (from, to time.Time) {
	from, to = s.From, s.To
	if n := len(s.Points); n > 0 {
		if from.IsZero() {
			from = s.Points[0].Time
		}
		if to.IsZero() {
			to = s.Points[n-1].Time
		}
	}
	if to.IsZero() && s.Model != nil {
		to = s.Model.Last()
	}
	if from.IsZero() || !from.Before(to) {
		from = to.Add(-time.Minute)
	}
	return from.In(s.zone()), to.In(s.zone())
}

// limits are the values that the series cannot pass, so that no band is drawn beyond them.
func (s Series) limits() chart.Extent {
	seen := valueExtent(s.Points)
	limits := chart.Extent{Low: math.Inf(-1), High: math.Inf(1)}
	if seen.Low >= 0 && s.Unit != "celsius" {
		limits.Low = 0
	}
	if seen.High <= 100 && s.Unit == "percent" {
		limits.High = 100
	}
	return limits
}

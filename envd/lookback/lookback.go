// Package lookback is the one query behind every view of the past: the page, `envd top`, `status --at` and `show --from`.
//
// It only reads files. It needs no daemon and takes no lock, so it works on a copy of a state folder, and never delays
// a sample. Values come from history. Bands, verdicts, processes and changes are those that the daemon stored at the time.
package lookback

import (
	"errors"
	"time"

	"homeostat/envd/internal/timeline"
	"homeostat/internal/exchange/evidence"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/series"
	"homeostat/internal/units"
)

// Folder is a daemon's state folder. Its methods are safe for concurrent use. Texts in their results are data.
type Folder string

// ErrNoSample is returned for a time before the first stored sample.
var ErrNoSample = errors.New("no sample is stored for that time")

// Unjudged is the level of a value for which no band or verdict was kept, such as one that was imported.
const Unjudged = "unjudged"

// Moment is the host at one sample.
type Moment struct {
	// Time is the sample's. Previous and Next are those of its stored neighbours, or zero.
	Time     time.Time `json:"time"`
	Previous time.Time `json:"previous,omitzero"`
	Next     time.Time `json:"next,omitzero"`
	// Judged is false if only values were kept.
	Judged          bool      `json:"judged"`
	IntervalSeconds float64   `json:"interval_seconds,omitempty"`
	Host            feed.Host `json:"host,omitzero"`
	// Observables are in the order of `envd status`.
	Observables []Observable `json:"observables"`
	// Services are in the order of their strangest observables.
	Services []Service `json:"services"`
	// Processes are the heaviest: those far beyond their usual first, and then those that use most CPU.
	Processes []Process `json:"processes"`
	// UsualFrom says what the processes are compared with, such as "this time of the week". It is empty if with nothing.
	UsualFrom string `json:"usual_from,omitempty"`
}

// Observable is a verdict and what it is about. A past one has no Samples, LearnedSeconds or Watch, and no Score while normal.
type Observable struct {
	feed.Observable
	Description string `json:"description,omitempty"`
}

// Service names the observables of one service.
type Service struct {
	Name string `json:"name"`
	// Strangest is the first of them in the ranking.
	Strangest string `json:"strangest"`
	// Observables are by family, such as svc_cpu.
	Observables map[string]string `json:"observables"`
}

// Process is the work of one command, beside what is normal for it.
type Process struct {
	series.Process
	// Usual is nil if it was not usually among the heaviest, or if UsualFrom is empty.
	Usual *series.Usage `json:"usual"`
	// Excess is how far it is beyond its usual, where 1 is twice that and enough to matter. Anything less is zero.
	Excess float64 `json:"excess,omitempty"`
}

// Chart is one observable over a span, in buckets. Those with nothing are left out.
type Chart struct {
	// Step is the width of a bucket. Buckets lie on its multiples, so that a chart which moves along keeps its shape.
	Step   time.Duration
	Points []Point
	// Bands are those that the samples were judged by.
	Bands []Band
}

// Point sums up the samples in a bucket. Time is their mean time.
type Point struct {
	Time              time.Time
	Mean, Least, Most float64
}

// Band is the mean of what was expected in a bucket, and of one deviation on each side.
type Band struct {
	Time                   time.Time
	Expected, Below, Above float64
}

// Span is what stood out between two times.
type Span struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	// Judged counts the samples whose verdicts were kept.
	Judged int `json:"judged_samples"`
	// Unusual are the observables that reached dev2, passed a limit or were running out, the most unusual first.
	Unusual []Unusual `json:"unusual"`
	// Changes and Incidents are oldest first.
	Changes   []Change            `json:"changes"`
	Incidents []evidence.Incident `json:"host_incidents"`
}

// Unusual is how far one observable strayed in a span.
type Unusual struct {
	Name string     `json:"name"`
	Unit units.Unit `json:"unit,omitempty"`
	// Level is the suffix of its gravest class: dev2, dev3, anomalous, soon or limit.
	Level     string `json:"level"`
	Direction string `json:"direction"`
	Harmless  bool   `json:"harmless,omitempty"`
	// Cause is true if it was the likeliest cause of an anomaly of the host.
	Cause bool `json:"cause,omitempty"`
	// First is when it first reached Level, and Seconds for how long in all it was there.
	First   time.Time `json:"first"`
	Seconds float64   `json:"seconds"`
	// Peak is the sample furthest in Direction, and Score the highest, at that level.
	Peak  evidence.Sample `json:"peak"`
	Score float64         `json:"score"`

	// blamed is for how long it was the likeliest cause.
	blamed time.Duration
}

// Change is something that happened to the host.
type Change = timeline.Change

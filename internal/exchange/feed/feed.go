// Package feed is the file through which envd tells every reader what is normal now.
package feed

import (
	"time"

	"homeostat/internal/series"
	"homeostat/internal/units"
)

// Feed is what the daemon publishes after each sample: classes and values, never evidence.
type Feed struct {
	Time time.Time `json:"time"`
	// IntervalSeconds is the time between samples, from which readers judge freshness.
	IntervalSeconds float64      `json:"interval_seconds"`
	Host            Host         `json:"host,omitzero"`
	Observables     []Observable `json:"observables"`
	Diagnostics     []Diagnostic `json:"notices,omitempty"`
	// Stopped marks the feed that a daemon leaves as it exits.
	Stopped bool `json:"stopped,omitempty"`
	// Elapsed is set by Read: at least this long has passed since the file was written, by a
	// clock that cannot be set.
	Elapsed time.Duration `json:"-"`
}

// Host is the latest verdict on all observables together.
type Host struct {
	// Level is learning, normal or anomalous. Score is 1 at the edge of anomalous.
	Level string  `json:"level"`
	Score float64 `json:"score"`
	// Until is when host_anomalous expires, or zero if it is not set.
	Until time.Time `json:"until,omitzero"`
	// While it is set, Causes name the observables behind it, the likeliest first, and Summary says how it began.
	Causes  []string `json:"causes,omitempty"`
	Summary string   `json:"summary,omitempty"`
	// Incident is the ID of the newest that is open, whatever its cause.
	Incident string `json:"incident,omitempty"`
	Watch    Watch  `json:"watch,omitzero"`
}

// Observable is the latest verdict on one measured quantity.
type Observable struct {
	Name string     `json:"name"`
	Unit units.Unit `json:"unit,omitempty"`
	// Sensor is the source of the notices that concern it.
	Sensor string `json:"sensor,omitempty"`
	// Kind and Label are those of its subject, if that is a service or a scraped job.
	Kind  series.Kind `json:"kind,omitempty"`
	Label string      `json:"label,omitempty"`
	// EntropyOf names the observable whose entropy this one is.
	EntropyOf string `json:"entropy_of,omitempty"`
	// Harmless are the directions that nobody needs to hear about. They set their classes, but not any_anomalous.
	Harmless series.Directions `json:"harmless,omitzero"`
	// Value is nil when the sensor gave no reading; Expected and Stddev, when nothing is learned yet.
	Value    *float64 `json:"value"`
	Expected *float64 `json:"expected"`
	Stddev   *float64 `json:"stddev"`
	// Level is unknown, learning, normal, dev1, dev2, dev3 or anomalous.
	Level string `json:"level"`
	// Direction is high, low or empty.
	Direction string `json:"direction"`
	// Score is higher for stranger, and comparable between observables.
	Score  float64 `json:"score"`
	Reason string  `json:"reason,omitempty"`
	// Samples and LearnedSeconds say how much history the model has seen.
	Samples        int64   `json:"samples"`
	LearnedSeconds float64 `json:"learned_seconds"`
	// TimeLeft is in seconds, and is set while the observable is forecast to run out soon.
	TimeLeft *float64 `json:"time_left_seconds,omitempty"`
	Classes  []Class  `json:"classes"`
	Watch    Watch    `json:"watch,omitzero"`
	// Incident is the ID of the open incident that it is part of, or else of its own latest anomaly or
	// breach, while a class of that is set. `envd show` takes either.
	Incident string `json:"incident,omitempty"`
}

// Dormant reports whether the observable is the entropy of too little traffic to have one, with
// no class held. It is then unknown, but nothing is wrong.
func (o Observable) Dormant() bool { return o.EntropyOf != "" && o.Value == nil && len(o.Classes) <= 1 }

// Counts reports whether an anomaly in this direction sets any_anomalous.
func (o *Observable) Counts(direction string) bool {
	return !o.Kind.Workload() && !o.Harmless.Has(direction)
}

// Class is one class that the daemon has set for an observable.
type Class struct {
	Name string `json:"name"`
	// Until is when a held class expires. Other classes have none, and last while the feed is fresh.
	Until time.Time `json:"until,omitzero"`
}

// Diagnostic is something about the daemon itself that its user should know.
type Diagnostic struct {
	// Source is a sensor's name, or a part of the daemon such as "history" or "clock".
	Source string `json:"source"`
	// Text is fixed wording, names and numbers, which anyone may read.
	Text string `json:"text"`
	// Detail may quote a file, a command or a server. Only the daemon's private copy of the feed has it.
	Detail string `json:"detail,omitempty"`
	// Failing is true for a fault, and false for a remark.
	Failing bool `json:"failing,omitempty"`
}

// String gives the text with its detail.
func (n Diagnostic) String() string {
	if n.Detail == "" {
		return n.Text
	}
	return n.Text + ": " + n.Detail
}

package evidence

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"homeostat/internal/exchange/feed"
	"homeostat/internal/units"
)

// Incident is a time in which the host was in trouble. It is made of the episodes of the series that moved together.
type Incident struct {
	// ID is that of the episode that opened it. Alerts, commands, the page and the agent's records all use it.
	ID    string    `json:"id"`
	Start time.Time `json:"start"`
	// Last is the latest sample that belonged to it. On disk it may be a minute behind.
	Last time.Time `json:"last"`
	// End is zero while it goes on.
	End time.Time `json:"end,omitzero"`
	// Severity is the highest that it reached.
	Severity Severity `json:"severity"`
	// Concerns have the gravest first, and More counts those that are left out.
	Concerns []Concern `json:"concerns"`
	More     int       `json:"more,omitempty"`
}

// MaxConcerns bounds the concerns that an incident or a notice lists.
const MaxConcerns = 40

// Severity says how urgent trouble is.
type Severity string

// The severities. A fixed limit is critical.
const (
	Critical Severity = "critical"
	Warning  Severity = "warning"
)

// Cause is why something is a concern.
type Cause string

// The causes.
const (
	Limit      Cause = "limit"
	DeadSensor Cause = "sensor"
	Anomaly    Cause = "anomaly"
)

// Ending is how a concern ended.
type Ending string

// The endings.
const (
	// Back is a value that has returned, or a sensor that works again.
	Back Ending = "back"
	// Accepted is a value that has not returned, but that the learner now finds normal.
	Accepted Ending = "accepted"
	// Gone is something that is no longer measured.
	Gone Ending = "gone"
)

// Concern is one observable or sensor in an incident, for one cause.
type Concern struct {
	Name string `json:"name"`
	// Measure is the observable of a failing sensor, if that is a user's measure.
	Measure   string     `json:"measure,omitempty"`
	Cause     Cause      `json:"cause"`
	Unit      units.Unit `json:"unit,omitempty"`
	Direction string     `json:"direction,omitempty"`
	Since     time.Time  `json:"since"`
	// Value is the latest, and Peak the furthest from its Reference: the limit, or what was expected then.
	Value     float64 `json:"value"`
	Peak      float64 `json:"peak"`
	Reference float64 `json:"reference"`
	Score     float64 `json:"score,omitempty"`
	Reason    string  `json:"reason,omitempty"`
	// Episode is the ID of the one that has the peak and its evidence.
	Episode string `json:"episode,omitempty"`
	// Unread is true if the latest sample had no reading, so that Value is an older one.
	Unread bool `json:"unread,omitempty"`
	// Ending is empty while the trouble lasts.
	Ending Ending `json:"ending,omitempty"`
}

// Subject is the name by which users silence or acknowledge the concern.
func (c Concern) Subject() string { return cmp.Or(c.Measure, c.Name) }

// Headline says what and how much, in a few words.
func (c Concern) Headline() string {
	peak, reference := units.Format(c.Peak, c.Unit), units.Format(c.Reference, c.Unit)
	switch {
	case c.Cause == DeadSensor:
		return "sensor " + c.Name + " keeps failing"
	case c.Cause == Anomaly:
		return fmt.Sprintf("%s %s at %s, normally %s", c.Name, c.Direction, peak, reference)
	case c.Direction == feed.Low:
		return fmt.Sprintf("%s at %s, under the limit of %s", c.Name, peak, reference)
	}
	return fmt.Sprintf("%s at %s, over the limit of %s", c.Name, peak, reference)
}

// Within reports whether a limit's latest value is on the right side of it.
func (c Concern) Within() bool {
	if c.Direction == feed.Low {
		return c.Value >= c.Reference
	}
	return c.Value <= c.Reference
}

// Headline names the first of some concerns, and counts the other observables, with more that are not listed.
func Headline(concerns []Concern, more int) string {
	if len(concerns) == 0 {
		return ""
	}
	if others := len(Distinct(concerns)) + more - 1; others > 0 {
		return fmt.Sprintf("%s, and %d more", concerns[0].Headline(), others)
	}
	return concerns[0].Headline()
}

// Distinct keeps the first concern of each observable, which may be both past a limit and anomalous.
func Distinct(concerns []Concern) (distinct []Concern) {
	for _, c := range concerns {
		if !slices.ContainsFunc(distinct, func(earlier Concern) bool { return earlier.Name == c.Name }) {
			distinct = append(distinct, c)
		}
	}
	return distinct
}

// Headline says what and how much, in one line.
func (i *Incident) Headline() string { return Headline(i.Concerns, i.More) }

// Duration is how long it lasted, or has lasted so far.
func (i *Incident) Duration() time.Duration { return lasted(i.Start, i.Last, i.End) }

// Text writes the incident for people. watched says that a daemon is following it.
func (i *Incident) Text(watched bool) string {
	var p page
	p.linef("Incident %s (%s), from %s %s", i.ID, i.Severity, moment(i.Start), span(i.Duration(), i.End, watched))
	for _, c := range Distinct(i.Concerns) {
		ending := map[Ending]string{Back: "; over", Accepted: "; accepted as normal", Gone: "; no longer measured"}[c.Ending]
		p.linef("  %s  %s%s", clock(c.Since), c.Headline(), ending)
	}
	if i.More > 0 {
		p.linef("  and %d more", i.More)
	}
	return p.String()
}

// Roughly writes the time that is left no more exactly than a forecast deserves.
func Roughly(left time.Duration) string {
	for _, unit := range []time.Duration{time.Hour, time.Minute} {
		if left >= 2*unit {
			return units.FormatDuration(left.Round(unit))
		}
	}
	return units.FormatDuration(left.Round(time.Second))
}

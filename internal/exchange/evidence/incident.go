package evidence

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"homeostat/internal/exchange/feed"
	"homeostat/internal/exchange/repairs"
	"homeostat/internal/series"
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
	// Summary says how it began, as in "wwws_in rose first, at 05:45; cpu and 9 more followed". It is empty unless the
	// host was anomalous.
	Summary string `json:"summary,omitempty"`
	// Concerns have the likeliest cause first, and More counts those that are left out.
	Concerns []Concern `json:"concerns"`
	More     int       `json:"more,omitempty"`
	// Actions are the agent's latest countermeasures, oldest first.
	Actions []repairs.Action `json:"actions,omitempty"`
}

// MaxConcerns bounds the concerns that an incident or a notice lists.
const MaxConcerns = 40

// Severity says how urgent trouble is.
type Severity string

// The severities. A fixed limit is critical, unless the settings say otherwise.
const (
	Critical Severity = "critical"
	Warning  Severity = "warning"
)

// Cause is why something is a concern.
type Cause string

// The causes.
const (
	Limit      Cause = "limit"
	Forecast   Cause = "forecast"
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
	Measure string `json:"measure,omitempty"`
	// Family and Part are from the observable's identity.
	Family    string         `json:"family,omitempty"`
	Part      series.Subject `json:"subject,omitzero"`
	Cause     Cause          `json:"cause"`
	Unit      units.Unit     `json:"unit,omitempty"`
	Direction string         `json:"direction,omitempty"`
	Since     time.Time      `json:"since"`
	// Value is the latest, and Peak the furthest from its Reference: the limit, the value at which it runs out,
	// or what was expected then.
	Value     float64 `json:"value"`
	Peak      float64 `json:"peak"`
	Reference float64 `json:"reference"`
	Score     float64 `json:"score,omitempty"`
	Reason    string  `json:"reason,omitempty"`
	// Weight is higher for a likelier cause of the host's anomaly, and has no other meaning.
	Weight float64 `json:"weight,omitempty"`
	// TimeLeft is a forecast's latest, in seconds.
	TimeLeft float64 `json:"time_left_seconds,omitempty"`
	// Withdrawn is true for a forecast that the latest sample no longer gave.
	Withdrawn bool `json:"withdrawn,omitempty"`
	// Episode is the ID of the one that has the peak and its evidence.
	Episode string `json:"episode,omitempty"`
	// Unread is true if the latest sample had no reading, so that Value is an older one.
	Unread bool `json:"unread,omitempty"`
	// Ending is empty while the trouble lasts.
	Ending Ending `json:"ending,omitempty"`
}

// Subject is the name by which users silence or acknowledge the concern.
func (c Concern) Subject() string { return cmp.Or(c.Measure, c.Name) }

// serviceTroubles are said in words, since their numbers tell little.
var serviceTroubles = map[string]string{"svc_up": "is down", "svc_restarts": "keeps restarting", "svc_oom": "ran out of memory"}

// Headline says what and how much, in a few words.
func (c Concern) Headline() string {
	peak, reference := units.Format(c.Peak, c.Unit), units.Format(c.Reference, c.Unit)
	switch {
	case c.Cause == DeadSensor:
		return "sensor " + c.Name + " keeps failing"
	case serviceTroubles[c.Family] != "" && (c.Family == "svc_up") == (c.Direction == feed.Low):
		return fmt.Sprintf("%s %s (%s)", cmp.Or(c.Part.Label, c.Part.Name), serviceTroubles[c.Family], c.Name)
	case c.Cause == Forecast:
		return fmt.Sprintf("%s at %s, runs out in %s", c.Name, peak, Roughly(time.Duration(c.TimeLeft*float64(time.Second))))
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

// Headline names the first of some concerns, and then the first limit or forecast if that is another observable's.
// It counts the others that are not over, with more that are not listed.
func Headline(concerns []Concern, more int) string {
	if len(concerns) == 0 {
		return ""
	}
	if lasting := slices.DeleteFunc(slices.Clone(concerns), func(c Concern) bool { return c.Ending != "" }); len(lasting) > 0 {
		concerns = lasting
	}
	concerns = Distinct(concerns)
	text, others := concerns[0].Headline(), len(concerns)+more-1
	if i := slices.IndexFunc(concerns, func(c Concern) bool { return c.Cause == Limit && !c.Within() || c.Cause == Forecast && !c.Withdrawn }); i > 0 && concerns[0].Cause == Anomaly {
		text, others = text+"; "+concerns[i].Headline(), others-1
	}
	if others > 0 {
		return fmt.Sprintf("%s, and %d more", text, others)
	}
	return text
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

// Updated returns the incident as it is later, with the highest severity and all the concerns that it has had.
func (i Incident) Updated(later Incident) Incident {
	all := slices.Clone(i.Concerns)
	later.Actions = i.Actions
	for _, c := range later.Concerns {
		if n := slices.IndexFunc(all, func(old Concern) bool { return old.Name == c.Name && old.Cause == c.Cause }); n >= 0 {
			all[n] = c
		} else {
			all = append(all, c)
		}
	}
	slices.SortStableFunc(all, func(a, b Concern) int { return cmp.Compare(b.Weight, a.Weight) })
	excess := max(0, len(all)-MaxConcerns)
	if later.Concerns, later.More = all[:len(all)-excess], max(i.More, later.More+excess); i.Severity == Critical {
		later.Severity = Critical
	}
	return later
}

// Story is Headline for the whole of an incident, with what has ended since.
func (i *Incident) Story() string {
	all := slices.Clone(i.Concerns)
	for n := range all {
		all[n].Ending, all[n].Value, all[n].Withdrawn = "", all[n].Peak, false
	}
	return Headline(all, i.More)
}

// Duration is how long it lasted, or has lasted so far.
func (i *Incident) Duration() time.Duration { return lasted(i.Start, i.Last, i.End) }

// Text writes the incident for people. watched says that a daemon is following it.
func (i *Incident) Text(watched bool) string {
	var p page
	p.linef("Incident %s (%s), from %s %s", i.ID, i.Severity, moment(i.Start), span(i.Duration(), i.End, watched))
	if i.Summary != "" {
		p.linef("Likely cause: %s", i.Summary)
	}
	for _, c := range Distinct(i.Concerns) {
		ending := map[Ending]string{Back: "; over", Accepted: "; accepted as normal", Gone: "; no longer measured"}[c.Ending]
		p.linef("  %s  %s%s", clock(c.Since), c.Headline(), ending)
	}
	if i.More > 0 {
		p.linef("  and %d more", i.More)
	}
	if len(i.Actions) > 0 {
		p.heading("What envagent did")
	}
	for _, a := range i.Actions {
		p.linef("  %s  %s", clock(a.Time), a.Text(time.Local))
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

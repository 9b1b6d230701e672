// Package alert decides what people are told about the host, and when. It is pure: time and
// verdicts come in, notices go out, and State is all that it remembers.
package alert

import (
	"time"

	"homeostat/internal/units"
	"homeostat/learn"
)

// Policy is what a user may change about the rule.
type Policy struct {
	// LearnFirst is how long a series must have been learned before its anomalies count.
	LearnFirst time.Duration
	// Strength is what anomalies must add up to before they are mailed. See strength.
	Strength float64
	// RecoverAfter is how long everything must be calm before an incident is over.
	RecoverAfter time.Duration
	// RemindEvery is zero for no reminders.
	RemindEvery time.Duration
	// DeadAfter is how long a sensor must fail before that is an incident.
	DeadAfter time.Duration
	// MaxPerHour caps the mails of each severity, so that warnings cannot crowd out a limit.
	MaxPerHour int
	// DigestAt is the daily digest's time on the wall clock, after midnight. If negative there is none.
	DigestAt time.Duration
}

// DefaultPolicy is the policy of a host with no [alerts] table.
func DefaultPolicy() Policy {
	return Policy{
		LearnFirst: 24 * time.Hour, Strength: 20, RecoverAfter: 15 * time.Minute, RemindEvery: 4 * time.Hour,
		DeadAfter: 15 * time.Minute, MaxPerHour: 6, DigestAt: 8 * time.Hour,
	}
}

// Round is one sample of the host.
type Round struct {
	// Time is in the zone whose wall clock the digest follows.
	Time         time.Time
	Interval     time.Duration
	Observations []Observation
	Sensors      []Sensor
	// Silenced, if set, reports whether an observable or sensor is silenced now.
	Silenced func(name string) bool
	// Retired, if set, reports whether the settings no longer ask for an observable or sensor.
	Retired func(name string) bool
	// Acknowledged are the IDs of incidents whose reminders are unwanted.
	Acknowledged []string
}

func (r Round) silenced(name string) bool { return r.Silenced != nil && r.Silenced(name) }

// Observation is one observable in a Round.
type Observation struct {
	Name string
	Unit units.Unit
	// Unknown is true if the sensor gave no reading.
	Unknown bool
	Verdict learn.Verdict
	// Reason is the verdict in words.
	Reason                    string
	Learned                   time.Duration
	HarmlessHigh, HarmlessLow bool
	// Past is the side of the fixed Limit that the value lies on, or zero if it is within limits.
	Past  learn.Direction
	Limit float64
}

func (o *Observation) harmless() bool {
	return o.HarmlessHigh && o.Verdict.Direction == learn.High || o.HarmlessLow && o.Verdict.Direction == learn.Low
}

// Sensor is one sensor's health. Problem is empty while it works.
type Sensor struct{ Name, Problem string }

// Reason names a decision about a concern.
type Reason string

// The reasons for which a concern is set aside, or goes further.
const (
	TooYoung Reason = "too little is learned"
	Harmless Reason = "harmless direction"
	Silenced Reason = "silenced"
	Lesser   Reason = "too slight to mail, so kept for the digest"
	Joined   Reason = "joined an open incident"
)

// Decision says what became of an observable or sensor in one round.
type Decision struct {
	Name   string
	Reason Reason
}

// Outcome is what one round led to.
type Outcome struct {
	Notices   []Notice
	Decisions []Decision
}

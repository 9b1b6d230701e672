package feed

import "time"

// Watch is what the daemon remembers of its verdicts on one observable, so that a reader who looks
// seldom can still tell what happened in between.
type Watch struct {
	// Since and Until bound the latest stretch in which a trained model judged the observable, with
	// no gap that would make a feed stale. They are zero if it has never been judged.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// Anomaly is the latest, however long ago.
	Anomaly Anomaly `json:"anomaly,omitzero"`
	// Breach is the latest run of samples past a fixed limit, however long ago.
	Breach Anomaly `json:"breach,omitzero"`
}

// Anomaly runs from one anomalous sample until the observable falls below dev2 or changes direction.
type Anomaly struct {
	Direction string `json:"direction"`
	// First and Last are the times of its first and its latest anomalous sample.
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
	Over  bool      `json:"over,omitempty"`
}

// Ongoing reports whether there is one, and it is not over.
func (a Anomaly) Ongoing() bool { return !a.First.IsZero() && !a.Over }

// Note takes in a trained model's verdict. interval is the time between samples.
func (w *Watch) Note(now time.Time, interval time.Duration, level, direction string) {
	if now.Before(w.Until) || now.Sub(w.Until) > freshFor(interval.Seconds()) {
		w.Since = now
	}
	w.Until = now

	w.Anomaly.note(now, level, direction)
}

// NoteLimit takes in any reading, judged or not. direction is empty if it is within the fixed limits.
func (w *Watch) NoteLimit(now time.Time, direction string) {
	level := Anomalous
	if direction == "" {
		level = Normal
	}
	w.Breach.note(now, level, direction)
}

func (a *Anomaly) note(now time.Time, level, direction string) {
	if a.Last.After(now) { // The clock was set back. Dated ahead, the anomaly would seem new until then.
		a.First, a.Last = now.Add(a.First.Sub(a.Last)), now
	}
	ongoing := a.Ongoing() && a.Direction == direction
	switch {
	case level == Anomalous && ongoing:
		a.Last = now
	case level == Anomalous:
		*a = Anomaly{Direction: direction, First: now, Last: now}
	case !a.First.IsZero():
		a.Over = !ongoing || level != Dev2 && level != Dev3
	}
}

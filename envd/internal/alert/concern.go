package alert

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"homeostat/internal/units"
	"homeostat/learn"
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

const (
	// maxScore keeps one wild sample from standing in for a lasting fault.
	maxScore = 4
	// maxCredit is the most time that one sample vouches for.
	maxCredit = 10 * time.Minute
	// fade is the half-life of a concern's weight while it is not anomalous.
	fade = 10 * time.Minute
	// goneAfter is how long something must be missing from the host to be given up.
	goneAfter = time.Hour
)

// Concern is one observable or sensor in trouble, for one cause.
type Concern struct {
	Name      string     `json:"name"`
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
	// Unread is true if the latest sample had no reading, so that Value is an older one.
	Unread bool `json:"unread,omitempty"`
	// Ending is empty while the trouble lasts.
	Ending Ending `json:"ending,omitempty"`
}

// Headline says what and how much, in a few words.
func (c Concern) Headline() string {
	peak, reference := units.Format(c.Peak, c.Unit), units.Format(c.Reference, c.Unit)
	switch {
	case c.Cause == DeadSensor:
		return "sensor " + c.Name + " keeps failing"
	case c.Cause == Anomaly:
		return fmt.Sprintf("%s %s at %s, normally %s", c.Name, c.Direction, peak, reference)
	case c.Direction == learn.Low.String():
		return fmt.Sprintf("%s at %s, under the limit of %s", c.Name, peak, reference)
	}
	return fmt.Sprintf("%s at %s, over the limit of %s", c.Name, peak, reference)
}

// Within reports whether a limit's latest value is on the right side of it.
func (c Concern) Within() bool {
	if c.Direction == learn.Low.String() {
		return c.Value >= c.Reference
	}
	return c.Value <= c.Reference
}

func strangestFirst(a, b Concern) int {
	return cmp.Or(cmp.Compare(b.Score, a.Score), cmp.Compare(a.Name, b.Name))
}

// byGravity puts trouble that is here now, or is news, before what has calmed or ended.
// Then limits go first, then news, then the strangest.
func byGravity(a, b *watch) int {
	rank := func(w *watch) []int {
		stage, told := 0, 0
		if w.Told {
			told = 1
		}
		if !lasts(w) {
			stage = 2
		} else if w.Told && (w.Bad == 0 || w.Unread) {
			stage = 1
		}
		return []int{stage, slices.Index([]Cause{Limit, DeadSensor, Anomaly}, w.Cause), told}
	}
	return cmp.Or(slices.Compare(rank(a), rank(b)), strangestFirst(a.Concern, b.Concern))
}

// watch follows a concern. Its durations count sampling time, so a stopped daemon or a
// stepped clock proves neither trouble nor calm.
type watch struct {
	Concern
	// Incident is the ID of the one that it belongs to, or empty while it is too slight.
	Incident string `json:"incident,omitempty"`
	// Late is true if it began well after its incident was first mailed.
	Late bool `json:"late,omitempty"`
	// Told is true once a notice has named it.
	Told bool `json:"told,omitempty"`
	// Age is its whole life. Bad and Calm are the unbroken runs up to now, and one of them is zero.
	Age     time.Duration `json:"age"`
	Bad     time.Duration `json:"bad"`
	Calm    time.Duration `json:"calm"`
	Missing time.Duration `json:"missing"`
	// Patience is the calm that it needs to end, if that is more than the policy's.
	Patience time.Duration `json:"patience,omitempty"`
	// Weight is score times minutes, over Samples anomalous samples.
	Weight  float64 `json:"weight"`
	Samples int     `json:"samples"`
	// Before is what was expected at the start, and Lately where the value has been since.
	Before float64 `json:"before"`
	Lately float64 `json:"lately"`
}

func (w *watch) key() string { return string(w.Cause) + " " + w.Name }

func (w *watch) mark(bad bool, step time.Duration) {
	if bad {
		w.Bad, w.Calm, w.Ending = w.Bad+step, 0, ""
	} else {
		w.Bad, w.Calm = 0, w.Calm+step
	}
}

func (w *watch) followLimit(o *Observation, step time.Duration) {
	w.Value, w.Unread = o.Verdict.Value, false
	w.mark(o.Past != 0, step)
	if o.Past != 0 && (w.Direction != o.Past.String() || w.Reference != o.Limit || float64(o.Past)*(w.Value-w.Peak) > 0) {
		w.Direction, w.Peak, w.Reference = o.Past.String(), w.Value, o.Limit
	}
}

// followAnomaly counts dev2 as trouble still, since the learner soon stops calling a steady fault anomalous.
func (w *watch) followAnomaly(o *Observation, step time.Duration) {
	v := o.Verdict
	if w.Value, w.Unread = v.Value, false; v.Level == learn.Learning { // A model that is being rebuilt vouches for nothing.
		return
	}
	anomalous := v.Level == learn.Anomalous && !o.harmless()
	w.mark(anomalous || v.Level >= learn.Dev2 && v.Direction.String() == w.Direction, step)
	if !anomalous {
		w.Weight *= math.Exp2(-step.Minutes() / fade.Minutes())
		return
	}
	score := min(v.Score, math.MaxFloat32)
	w.Weight += min(score, maxScore) * min(step, maxCredit).Minutes()
	w.Samples++
	w.Lately += (v.Value - w.Lately) / float64(min(w.Samples, 10))
	w.Score = max(w.Score, score)
	if w.Samples == 1 || math.Abs(v.Value-v.Expected) > w.departure() {
		w.Direction, w.Peak, w.Reference, w.Reason = v.Direction.String(), v.Value, v.Expected, o.Reason
	}
}

// conclude gives an ending to a concern that has been calm or missing for long enough, or is no longer wanted.
func (w *watch) conclude(p Policy, r Round) {
	switch {
	case w.Ending != "":
	case w.Missing >= goneAfter, (w.Missing > 0 || w.Unread) && r.Retired != nil && r.Retired(w.Name):
		w.Ending = Gone
	case w.Calm == 0 || w.Calm < max(p.RecoverAfter, w.Patience):
	case w.Cause == Anomaly && math.Abs(w.Value-w.Lately) < math.Abs(w.Value-w.Before):
		w.Ending = Accepted
	default:
		w.Ending = Back
	}
}

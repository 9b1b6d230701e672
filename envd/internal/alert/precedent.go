package alert

import (
	"math"
	"slices"
	"time"
)

const (
	// precedentSlack is how far a weekly job's start may wander.
	precedentSlack = 30 * time.Minute
	maxPrecedents  = 256
)

// precedent is an anomaly that passed. The learner needs to see a weekly job twice to expect it,
// but people need to hear of it only once.
type precedent struct {
	Name      string        `json:"name"`
	Direction string        `json:"direction"`
	Since     time.Time     `json:"since"`
	Lasted    time.Duration `json:"lasted"`
	Departure float64       `json:"departure"`
}

func (w *watch) departure() float64 { return math.Abs(w.Peak - w.Reference) }

// remember keeps a mailed anomaly as a precedent, unless it never went away.
func (s *State) remember(w *watch) {
	if w.Cause != Anomaly || w.Ending != Back {
		return
	}
	s.Precedents = slices.DeleteFunc(s.Precedents, func(p precedent) bool { return p.Since.AddDate(0, 0, 8).Before(w.Since) })
	s.Precedents = append(s.Precedents, precedent{w.Name, w.Direction, w.Since, w.Age - w.Calm, w.departure()})
	s.Precedents = s.Precedents[max(0, len(s.Precedents)-maxPrecedents):]
}

// familiar reports whether the same happened a week ago, and this is so far not much longer or larger.
func (t *turn) familiar(w *watch) bool {
	return slices.ContainsFunc(t.Precedents, func(p precedent) bool {
		due := p.Since.In(t.round.Time.Location()).AddDate(0, 0, 7)
		return p.Name == w.Name && p.Direction == w.Direction && w.Since.After(due.Add(-precedentSlack)) &&
			t.round.Time.Before(due.Add(p.Lasted+precedentSlack)) && w.departure() <= 2*p.Departure
	})
}

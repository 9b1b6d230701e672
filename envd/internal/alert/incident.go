package alert

import (
	"fmt"
	"math"
	"slices"
	"time"
)

const (
	// together is how close the starts of concerns must be for them to be one incident.
	together = 15 * time.Minute
	// settleTime is how long a limit must stay passed to be news, if it came together with one that was mailed.
	settleTime = 5 * time.Minute
	// spreadTime is how long an incident that is still anomalous takes in what follows from it.
	spreadTime = 6 * time.Hour
	// minSamples must be anomalous in one series, however long the interval.
	minSamples = 2
	// A limit waits gatherSamples, but under a minute, for others that are passed with it.
	gatherSamples = 3
)

// incident is concerns that moved together. They point to it by ID.
type incident struct {
	ID       string    `json:"id"`
	Severity Severity  `json:"severity"`
	Start    time.Time `json:"start"`
	Opened   time.Time `json:"opened"`
	// Title is the headline of its latest notice that had news.
	Title string `json:"title"`
	// Notices counts those so far, and Quiet is the sampling time since the latest.
	Notices   int           `json:"notices"`
	Quiet     time.Duration `json:"quiet"`
	Escalated bool          `json:"escalated,omitempty"`
}

// strength is the host's rule: how strong, how long, how many together. Weights add in quadrature,
// since series that share a cause are not separate witnesses: four count twice as much as one.
func (t *turn) strength(watches []*watch) float64 {
	sum, lasting := 0.0, false
	for _, w := range watches {
		if w.Cause == Anomaly && !t.familiar(w) {
			sum += w.Weight * w.Weight
			lasting = lasting || w.Samples >= minSamples && w.Bad > 0
		}
	}
	if !lasting {
		return 0
	}
	return math.Sqrt(sum)
}

func (s *State) members(id string) (members []*watch) {
	for _, w := range s.Watches {
		if w.Incident == id {
			members = append(members, w)
		}
	}
	return members
}

// gather puts loose concerns into the incident that they belong with, or opens one if they earn it.
func (t *turn) gather() {
	var loose []*watch
	for _, w := range t.members("") {
		if w.Cause == DeadSensor && w.Bad < t.policy.DeadAfter {
			continue
		}
		if i := t.home(w); i != nil {
			w.Incident, w.Late = i.ID, w.Since.Sub(i.Opened) > together
			t.decide(w.Name, Joined)
		} else {
			loose = append(loose, w)
		}
	}
	urgent := slices.ContainsFunc(loose, func(w *watch) bool {
		return w.Cause == DeadSensor || w.Cause == Limit && w.Age+t.round.Interval >= min(gatherSamples*t.round.Interval, time.Minute)
	})
	if !urgent && t.strength(loose) < t.policy.Strength {
		return
	}
	t.Serial++
	now := t.round.Time
	i := &incident{ID: fmt.Sprintf("%s-%d", now.Format("20060102-1504"), t.Serial), Start: now, Opened: now, Severity: Warning}
	for _, w := range loose {
		if w.Incident = i.ID; w.Since.Before(i.Start) {
			i.Start = w.Since
		}
	}
	t.Incidents = append(t.Incidents, i)
}

// home is the open incident that has the same observable, opened at about the same time, or is still
// spreading. An older one takes in nothing else, so a disk that stays full does not hide next week's flood.
func (t *turn) home(w *watch) *incident {
	for _, i := range slices.Backward(t.Incidents) {
		gap := w.Since.Sub(i.Opened).Abs()
		if gap <= together || slices.ContainsFunc(t.members(i.ID), func(member *watch) bool {
			return member.Name == w.Name && lasts(member) || gap <= spreadTime && member.Cause == Anomaly && member.Bad > 0
		}) {
			return i
		}
	}
	return nil
}

package learn

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"
)

// Cause is a series that may be behind the host's score.
type Cause struct {
	Name, Group string
	Direction   Direction
	// Onset is when the series left its ordinary range. It is zero for one that has not, which is
	// listed only as the next most likely.
	Onset time.Time
	// Weight orders the causes, and has no other meaning.
	Weight float64
}

// Causes ranks the series of the latest round, likeliest cause first, and gives at most limit of
// them. Muted series are left out. Unlike Observe, it allocates.
func (h *Host) Causes(limit int) []Cause {
	causes := make([]Cause, 0, len(h.round))
	groups := map[string]float64{}
	var strangest *member
	for _, m := range h.round {
		if !m.muted && (strangest == nil || m.strangeness > strangest.strangeness) {
			strangest = m
		}
	}
	for _, m := range h.round {
		if m.muted {
			continue
		}
		c := Cause{Name: m.name, Group: m.group, Direction: m.direction, Weight: h.weight(m, strangest.onset)}
		if m.onset != 0 {
			c.Onset = time.UnixMilli(m.onset)
		}
		causes = append(causes, c)
		if c.Group != "" {
			groups[c.Group] += c.Weight * c.Weight
		}
	}
	// A service with several strange series is likelier to be at fault than one with a single one.
	for i := range causes {
		if c := &causes[i]; c.Group != "" && c.Weight > 0 {
			c.Weight += groupShare * (math.Sqrt(groups[c.Group]) - c.Weight)
		}
	}
	slices.SortStableFunc(causes, func(a, b Cause) int { return cmp.Compare(b.Weight, a.Weight) })
	return causes[:min(limit, len(causes))]
}

// leadRounds is the most that moving early counts for.
const leadRounds = 3

// weight is how likely a series is to be the cause: by how strange it is, by how long before the
// strangest series' onset it moved, and by its role. What was news before counts less than what is now.
func (h *Host) weight(m *member, onset int64) float64 {
	weight := math.Log1p(m.strangeness)
	if h.pace.last < m.toldUntil && m.toldFrom < h.lastNews {
		weight *= olderWeight
	} else if m.onset != 0 && m.onset < onset {
		weight *= 1 + onsetBonus*min(leadRounds, float64(onset-m.onset)/1000/h.pace.cadence)
	}
	switch {
	case m.role == Symptom: // A probe that fails is a symptom still, and goes behind the service that died.
		return symptomWeight * weight
	case m.failures > 0:
		return 10 * weight
	case m.role == Demand:
		return demandWeight * weight
	}
	return weight
}

// Summarize says in a sentence how trouble began, from causes in their order, such as
// "wwws_in rose first, at 05:45; cpu and 9 more followed". It is empty if none has an onset.
func Summarize(causes []Cause, zone *time.Location) string {
	causes = slices.DeleteFunc(slices.Clone(causes), func(c Cause) bool { return c.Onset.IsZero() })
	if len(causes) == 0 {
		return ""
	}
	first, others := causes[0], causes[1:]
	moved, at := first.Name+" rose", first.Onset.In(zone).Format("15:04")
	if first.Direction == Low {
		moved = first.Name + " fell"
	}
	if len(others) == 0 {
		return moved + " at " + at
	}
	rest := others[0].Name
	if len(others) > 1 {
		rest += fmt.Sprintf(" and %d more", len(others)-1)
	}
	if slices.ContainsFunc(others, func(c Cause) bool { return !c.Onset.After(first.Onset) }) {
		return fmt.Sprintf("%s at %s, with %s", moved, at, rest)
	}
	return fmt.Sprintf("%s first, at %s; %s followed", moved, at, rest)
}

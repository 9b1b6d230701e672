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
	groups := map[string][2]float64{} // the sum of the weights, and the greatest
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
			g := groups[c.Group]
			groups[c.Group] = [2]float64{g[0] + c.Weight, max(g[1], c.Weight)}
		}
	}
	// A service with several strange series is likelier to be at fault than one with a single one.
	for i := range causes {
		if c := &causes[i]; c.Group != "" && c.Weight > 0 {
			g := groups[c.Group]
			c.Weight *= g[0] / g[1]
		}
	}
	slices.SortStableFunc(causes, func(a, b Cause) int { return cmp.Compare(b.Weight, a.Weight) })
	return causes[:min(limit, len(causes))]
}

// leadRounds is the most that moving early counts for.
const leadRounds = 3

// weight is how likely a series is to be the cause: by how strange it is, how recently it became
// so, whether that was before the strangest series did, and its role.
func (h *Host) weight(m *member, strangestOnset int64) float64 {
	rounds := func(milliseconds int64) float64 { return float64(milliseconds) / 1000 / max(h.pace.cadence, 1e-3) }
	weight := math.Log1p(m.strangeness * m.strangeness)
	switch {
	case h.pace.last < m.told.until && m.told.from < h.lastNews: // It was news before the latest news.
		weight *= olderWeight
	case m.onset != 0:
		onset := m.onset
		if lag := rounds(onset - strangestOnset); lag > 0 && lag <= leadRounds { // Having followed it closely is no merit.
			onset = strangestOnset
		}
		weight *= olderWeight + math.Exp(-rounds(abs(h.pace.last-onset))/recentRounds)
		if lead := rounds(strangestOnset - m.onset); lead > 0 && lead < recentRounds {
			weight *= 1 + onsetBonus*min(lead, leadRounds)
		}
	}
	switch {
	case m.role == Symptom: // A probe that fails is a symptom still, and goes behind the service that died.
		return symptomWeight * weight
	case m.failures > 0:
		return failureWeight * weight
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

package incident

import (
	"slices"
	"time"

	"homeostat/internal/exchange/evidence"
	"homeostat/internal/series"
)

// restartTime is how long a program that the agent restarts may be away, besides the sample that shows it.
const restartTime = time.Minute

// followActions marks the members that the agent has answered, and those that may only be the effects of its answer.
func (s *step) followActions() {
	var restarted *member
	acting := false
	for _, m := range s.Members {
		m.answered = false
		for _, a := range s.in.Actions {
			age := s.in.Time.Sub(a.Time) // The agent may have acted while the sample was taken.
			if age < -s.in.Interval || !a.Answers(m.Name, m.Since) {
				continue
			}
			m.answered, acting = true, acting || age <= togetherSamples*s.in.Interval
			if a.Restarts && age <= restartTime+s.in.Interval && (m.Incident != "" || !s.silenced(m)) {
				restarted = m
			}
		}
	}
	for _, m := range s.Members {
		m.aftermath = m.aftermath || acting && m.Cause == evidence.Anomaly && m.Age == 0 && !m.answered
		switch {
		case restarted != nil:
			if s.likeAnOutage(m) {
				m.RestartFor = restarted.Name
			}
		case !m.excused():
		case m.Bad > 0: // It has outlasted the restart, or has come back.
			m.RestartFor = ""
		case m.lasts():
			m.Ending = evidence.Back
		}
	}
}

// likeAnOutage reports whether a member's trouble begins now, and is of a kind that a restart causes.
func (s *step) likeAnOutage(m *member) bool {
	if m.finding == nil || m.answered || m.Told || m.Bad != s.in.Interval {
		return false
	}
	return m.Cause == evidence.Anomaly || m.Cause == evidence.Limit && m.Age == 0 && (m.finding.Symptom || m.Resource == series.Running)
}

// excused is true for a member that so far is only the outage of a restart. It is neither news nor critical.
func (m *member) excused() bool { return m.RestartFor != "" }

// restartsIncident returns the incident that an excused member's restart answers, or nil.
func (s *step) restartsIncident(m *member) *incident {
	i := slices.IndexFunc(s.Incidents, func(i *incident) bool {
		return slices.ContainsFunc(s.Members, func(other *member) bool {
			return other.Incident == i.ID && other.answered && other.Name == m.RestartFor
		})
	})
	if i < 0 {
		return nil
	}
	return s.Incidents[i]
}

package incident_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/envd/internal/incident"
	"homeostat/internal/exchange/evidence"
	"homeostat/internal/exchange/repairs"
)

// act has the agent answer an observable, between the last round and the next.
func (s *script) act(observable string, restarts bool) {
	s.Actions = append(s.Actions, repairs.Action{Time: s.Time.Add(-30 * time.Second), Observables: []string{observable}, Restarts: restarts})
}

func probe(up bool) *incident.Finding {
	f := past("site_up")
	if up {
		f = calm("site_up")
	}
	f.Symptom = true
	return f
}

func TestAFaultThatTheAgentAnsweredIsToldHoweverSoonItWasCured(t *testing.T) {
	s := newScript()
	require.Empty(t, s.run(1, odd("www_in")), "it does not trouble the host")
	s.act("www_in", false)
	require.Equal(t, kinds(incident.Opened), s.run(1, calm("www_in")))
	require.Equal(t, "www_in high at 90, normally 10", s.last().Headline())
	require.Equal(t, kinds(incident.Recovered), s.run(30, calm("www_in")))
	require.Empty(t, s.run(3, odd("www_in")), "the old action is no answer to this")
}

func TestWhatACountermeasureSetsOffDoesNotLeadItsIncident(t *testing.T) {
	for _, round := range [][]*incident.Finding{
		{cause("www_in", 1), cause("tcprst_out", 5)}, {odd("www_in"), cause("tcprst_out", 5)}, {odd("www_in"), odd("tcprst_out")},
	} {
		s := newScript()
		s.run(1, odd("www_in"))
		s.act("www_in", false)
		require.Equal(t, kinds(incident.Opened), s.run(1, round...))
		require.Equal(t, "www_in", s.last().Concerns[0].Name)
	}
}

func TestASilenceAlsoCoversAFaultThatWasAnswered(t *testing.T) {
	s := newScript()
	s.Silenced = func(name string) bool { return name == "www_in" }
	s.run(1, odd("www_in"))
	s.act("www_in", false)
	require.Empty(t, s.run(30, calm("www_in")))
}

func TestTheOutageOfARestartBelongsToTheIncidentThatItAnswers(t *testing.T) {
	restarted := func(t *testing.T, leak *incident.Finding, told int) *script {
		s := newScript()
		require.Len(t, s.run(10, leak, probe(true), calm("svc_up")), told)
		s.act("mem", true)
		require.Len(t, s.run(1, calm("mem"), probe(false), wild("svc_up")), 1-told)
		open := s.state.Open(s.Time)
		require.Len(t, open, 1)
		require.Len(t, open[0].Concerns, 3)
		require.Equal(t, "mem", s.notices[0].Concerns[0].Name)
		require.Equal(t, evidence.Warning, open[0].Severity)
		return s
	}
	t.Run("brief", func(t *testing.T) {
		s := restarted(t, wild("mem"), 1)
		require.Equal(t, kinds(incident.Recovered), s.run(30, calm("mem"), probe(true), calm("svc_up")))
	})
	t.Run("before the incident has opened", func(t *testing.T) {
		s := restarted(t, odd("mem"), 0)
		require.Equal(t, kinds(incident.Recovered), s.run(30, calm("mem"), probe(true), calm("svc_up")))
	})
	t.Run("lasting", func(t *testing.T) {
		s := restarted(t, wild("mem"), 1)
		require.Contains(t, s.run(2, calm("mem"), probe(false), wild("svc_up")), incident.Escalated)
	})
	t.Run("back later", func(t *testing.T) {
		s := restarted(t, wild("mem"), 1)
		require.Empty(t, s.run(3, calm("mem"), probe(true), calm("svc_up")))
		require.Len(t, s.run(1, calm("mem"), probe(false), calm("svc_up")), 1)
		require.Equal(t, evidence.Critical, s.last().Severity)
	})
}

func TestOnlyARestartExcusesAndOnlyAnOutage(t *testing.T) {
	for restarts, other := range map[bool]*incident.Finding{false: probe(false), true: past("disk")} {
		s := newScript()
		s.run(10, wild("mem"))
		s.act("mem", restarts)
		require.Equal(t, kinds(incident.Opened), s.run(1, calm("mem"), other))
		require.Equal(t, evidence.Critical, s.last().Severity)
	}
}

package incident_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"homeostat/envd/internal/alert"
	"homeostat/envd/internal/alert/outbox"
	"homeostat/envd/internal/incident"
	"homeostat/internal/exchange/evidence"
	"homeostat/internal/series"
	"homeostat/internal/units"
	"homeostat/learn"
)

var monday = time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)

// script runs the tracker, and the limiter after it, on verdicts that a test makes up, one round a minute.
type script struct {
	incident.Input
	state   outbox.State
	policy  incident.Policy
	limits  alert.Policy
	notices []alert.Notice
	// wild are the series that were anomalous in the last round. The host has news of any other that is.
	wild map[string]bool
}

func newScript() *script {
	return &script{
		Input: incident.Input{Time: monday.Add(9 * time.Hour), Interval: time.Minute},
		state: outbox.NewState(), policy: incident.DefaultPolicy(time.UTC), limits: alert.DefaultPolicy(),
	}
}

// run returns the kinds of the notices that these minutes caused.
func (s *script) run(minutes int, findings ...*incident.Finding) (kinds []incident.Kind) {
	for s.Findings = findings; minutes > 0; minutes-- {
		wild := map[string]bool{}
		s.News = false
		for _, f := range findings {
			wild[f.Name] = f.Cause.Name != ""
			s.News = s.News || wild[f.Name] && !s.wild[f.Name]
		}
		s.wild = wild
		for _, n := range s.state.Limiter.Step(s.limits, s.Time, s.state.Tracker.Step(&s.policy, &s.Input)) {
			s.notices, kinds = append(s.notices, n), append(kinds, n.Kind)
		}
		s.Time = s.Time.Add(time.Minute)
	}
	return kinds
}

func (s *script) last() alert.Notice { return s.notices[len(s.notices)-1] }

func at(name string, level learn.Level, value, score float64) *incident.Finding {
	return &incident.Finding{
		Reading: series.Named(name).Is(value), Learned: 48 * time.Hour, Explain: func() string { return "" },
		Verdict: learn.Verdict{Value: value, Expected: 10, Level: level, Direction: learn.High, Score: score},
	}
}

func calm(name string) *incident.Finding { return at(name, learn.Normal, 10, 0) }
func odd(name string) *incident.Finding  { return at(name, learn.Anomalous, 90, 9) }
func unknown(name string) *incident.Finding {
	return &incident.Finding{Reading: series.Named(name).Unknown()}
}

// wild is a cause of the host's anomaly, where odd is anomalous by itself alone.
func wild(name string) *incident.Finding { return cause(name, 1) }

func cause(name string, weight float64) *incident.Finding {
	f := odd(name)
	f.Cause = learn.Cause{Name: name, Direction: learn.High, Weight: weight}
	return f
}

func past(name string) *incident.Finding {
	f := calm(name)
	f.PastLimit, f.Limit = learn.High, 5
	return f
}

func kinds(k ...incident.Kind) []incident.Kind { return k }

func TestYoungHarmlessAndSilencedAnomaliesSayNothing(t *testing.T) {
	s, young, harmless := newScript(), wild("young"), odd("harmless")
	s.policy.LearnFirst = 24 * time.Hour
	young.Learned, harmless.Ignored.High = 23*time.Hour, true
	s.Silenced = func(name string) bool { return name == "hushed" }
	require.Empty(t, s.run(1500, young, harmless, wild("hushed")))
	s.Silenced = nil
	require.Equal(t, kinds(incident.Opened), s.run(5, wild("hushed")), "a fault that outlasts its silence")
}

func TestAnomalyGoesToTheDigestUnlessTheHostHasNewsAndThenItsCauseLeads(t *testing.T) {
	s := newScript()
	require.Empty(t, s.run(3, odd("a")))
	require.Equal(t, kinds(alert.Daily), s.run(3000, calm("a")))
	require.Equal(t, "08:00", s.last().Time.Format("15:04"))
	require.Equal(t, "a high at 90, normally 10", s.last().Entries[0].Text)
	require.Equal(t, kinds(incident.Opened), s.run(3, wild("a"), cause("b", 2), odd("c")))
	require.Equal(t, "b high at 90, normally 10, and 2 more", s.last().Headline())
	require.Regexp(t, "^b rose at ..:.., with a$", s.last().Summary)
}

func TestSteadyFaultIsNoRecoveryAndTheEndingSaysWhetherItCameBack(t *testing.T) {
	for ending, value := range map[evidence.Ending]float64{evidence.Back: 10, evidence.Accepted: 90} {
		s := newScript()
		require.Equal(t, kinds(incident.Opened), s.run(60, wild("a")))
		require.Equal(t, kinds(incident.Reminder), s.run(200, at("a", learn.Dev3, 90, 0.5)))
		require.Empty(t, s.run(90, unknown("a")))
		require.Empty(t, s.run(90, at("a", learn.Learning, 90, 0)))
		s.Acknowledged = []string{s.last().Incident}
		require.Empty(t, s.run(600, at("a", learn.Dev2, 90, 0.3)))
		require.Equal(t, kinds(incident.Recovered), s.run(15, at("a", learn.Normal, value, 0)))
		require.Equal(t, ending, s.last().Concerns[0].Ending)
	}
}

func TestLimitEscalatesItsIncidentAndHidesNoLaterOne(t *testing.T) {
	s := newScript()
	s.policy.RemindEvery = 0
	require.Equal(t, kinds(incident.Opened), s.run(30, wild("disk")))
	require.Equal(t, kinds(incident.Escalated), s.run(600, past("disk")))
	require.Equal(t, evidence.Critical, s.last().Severity)
	require.Equal(t, s.notices[0].ID, s.last().Thread())
	require.Equal(t, kinds(incident.Opened), s.run(30, past("disk"), wild("web")))
	require.Equal(t, evidence.Warning, s.last().Severity)
	require.Empty(t, s.run(30, past("disk"), wild("web"), odd("load")), "what merely follows")
	require.Equal(t, kinds(incident.Opened), s.run(30, past("disk"), wild("web"), odd("load"), wild("memory")))
	require.Equal(t, "memory high at 90, normally 10", s.last().Headline())
	require.Len(t, s.state.Open(s.Time)[1].Concerns, 2)
}

func TestWeeklyRepeatIsMailedOnlyIfItOutlastsTheFirst(t *testing.T) {
	s := newScript()
	require.Equal(t, kinds(incident.Opened), s.run(60, wild("a")))
	require.Equal(t, kinds(incident.Recovered), s.run(7*1440-60, calm("a")))
	require.Empty(t, s.run(85, wild("a")))
	require.Equal(t, kinds(incident.Opened), s.run(10, wild("a")))
}

func TestSlowFlappingIsDamped(t *testing.T) {
	s := newScript()
	for range 7 {
		s.run(5, past("a"))
		s.run(25, calm("a"))
	}
	require.Len(t, s.notices, 3, "opened, recovered, and opened for good")
}

func TestCapIsForOneTroubleAndEndsInADigest(t *testing.T) {
	s := newScript()
	s.policy.RecoverAfter, s.limits.MaxPerHour = time.Second, 2
	for range 4 {
		s.run(1, past("a"))
		s.run(3, calm("a"))
	}
	for i, n := range s.notices {
		require.Equal(t, i >= 2, n.Capped)
	}
	s.run(5, past("b"))
	require.False(t, s.last().Capped)
	require.Equal(t, kinds(alert.Held), s.run(50, past("b")))
	require.Len(t, s.last().Entries, 6)
	require.False(t, s.last().Capped)
}

func TestSensorThatStaysDeadIsAnIncident(t *testing.T) {
	s := newScript()
	for range 3 {
		s.Health = []series.Health{{Sensor: "disks", Problem: "hung"}}
		require.Empty(t, s.run(14))
		s.Health[0].Problem = ""
		require.Empty(t, s.run(1))
	}
	s.Health[0].Problem = "hung"
	require.Equal(t, kinds(incident.Opened), s.run(15))
	s.Health[0].Problem = ""
	require.Equal(t, kinds(incident.Recovered), s.run(15))
}

func TestRestartsChangeNothingAndEveryIncidentOpensAndClosesOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		steady, restarted := newScript(), newScript()
		state := rapid.SampledFrom([]func(string) *incident.Finding{calm, calm, wild, past})
		for range 20 {
			minutes, a, b := rapid.IntRange(1, 40).Draw(t, "minutes"), state.Draw(t, "a")("a"), state.Draw(t, "b")("b")
			steady.run(minutes, a, b)
			restarted.run(minutes, a, b)
			data, err := json.Marshal(restarted.state)
			require.NoError(t, err)
			restarted.state = newScript().state
			require.NoError(t, json.Unmarshal(data, &restarted.state))
		}
		require.Equal(t, steady.notices, restarted.notices)
		steady.run(400, calm("a"), calm("b"))
		open := map[string]bool{}
		for _, n := range steady.notices {
			if n.Incident != "" {
				require.Equal(t, n.Kind != incident.Opened, open[n.Incident])
				open[n.Incident] = n.Kind != incident.Recovered
			}
		}
		require.Empty(t, steady.state.Open(steady.Time))
	})
}

func TestLimitThatIsOverBeforeItsFirstNoticeStillRecovers(t *testing.T) {
	s := newScript()
	s.Interval, s.policy.RecoverAfter = time.Second, time.Second
	require.Empty(t, s.run(1, past("a")))
	require.Equal(t, kinds(incident.Opened, incident.Recovered), s.run(10, calm("a")))
	require.Empty(t, s.state.Open(s.Time))
}

func TestWhatAJobDoesToDisksIsNoIncidentUnlessItDoesHarm(t *testing.T) {
	of := func(f *incident.Finding, resource series.Resource, unit units.Unit, learnedDays int) *incident.Finding {
		f.Resource, f.Unit, f.Learned = resource, unit, time.Duration(learnedDays)*24*time.Hour
		return f
	}
	reads := func(days int) *incident.Finding {
		return of(cause("reads", 3), series.DiskIO, units.PerSecond, days)
	}
	waits := func() *incident.Finding { return of(cause("iowait", 2), series.DiskIO, units.Percent, 30) }
	heavier := reads(30)
	heavier.Verdict.Expected = heavier.Value / 2
	for name, c := range map[string]struct {
		findings []*incident.Finding
		told     bool
	}{
		"a scrub in the first week":   {[]*incident.Finding{reads(6), waits(), of(wild("cpu"), series.CPU, units.Percent, 6)}, false},
		"a heavier backup than usual": {[]*incident.Finding{heavier, waits()}, false},
		"one that slows the site":     {[]*incident.Finding{reads(6), of(wild("site"), "", units.Seconds, 6)}, true},
		"traffic never seen before":   {[]*incident.Finding{reads(30), waits()}, true},
		"a slow disk":                 {[]*incident.Finding{waits()}, true},
	} {
		require.Equal(t, c.told, len(newScript().run(10, c.findings...)) > 0, name)
	}
}

package incident_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"homeostat/envd/internal/alert"
	"homeostat/envd/internal/incident"
	"homeostat/internal/exchange/evidence"
	"homeostat/internal/series"
	"homeostat/learn"
)

// Limits and new causes are told in the sample that brings them. A limit that comes within three samples of
// one like it, which may be the same trouble, is told once it has lasted four.
func TestEachOfManyOverlappingFaultsIsToldInTimeAndNoSubjectNamesWhatHasEnded(t *testing.T) {
	type fault struct {
		finding     *incident.Finding
		from, until int
		delay       int
	}
	rapid.Check(t, func(t *rapid.T) {
		s := newScript()
		start, faults := s.Time, make([]fault, rapid.IntRange(1, 12).Draw(t, "faults"))
		for i := range faults {
			f, name := &faults[i], fmt.Sprint("x", i)
			f.from = rapid.IntRange(0, 90).Draw(t, "from")
			f.until = f.from + rapid.IntRange(4, 60).Draw(t, "length")
			switch rapid.IntRange(0, 3).Draw(t, "kind") {
			case 0:
				f.finding, f.delay = past(name), 3
			case 1:
				f.finding = past(name)
				f.finding.Limit = -float64(i)
			case 2:
				f.finding = calm(name)
				f.finding.Soon, f.finding.TimeLeft = true, time.Hour
			case 3:
				f.finding = cause(name, rapid.Float64Range(1, 9).Draw(t, "weight"))
			}
		}
		for minute := range 200 {
			var findings []*incident.Finding
			for _, f := range faults {
				findings = append(findings, map[bool]*incident.Finding{true: f.finding, false: calm(f.finding.Name)}[minute >= f.from && minute < f.until])
			}
			s.run(1, findings...)
		}
		minuteOf := func(n alert.Notice) int { return int(n.Time.Sub(start).Minutes()) }
		for _, f := range faults {
			isIt := func(c evidence.Concern) bool { return c.Name == f.finding.Name }
			told := slices.IndexFunc(s.notices, func(n alert.Notice) bool { return !n.Capped && slices.ContainsFunc(n.Concerns, isIt) })
			require.GreaterOrEqual(t, told, 0)
			n := s.notices[told]
			require.LessOrEqual(t, minuteOf(n), f.from+f.delay, f.finding.Name)
			alone := !slices.ContainsFunc(faults, func(other fault) bool { return other != f && max(other.from-f.from, f.from-other.from) <= 3 })
			if alone {
				require.Equal(t, incident.Opened, n.Kind)
				require.True(t, isIt(n.Concerns[0]), "by its own name")
			}
			for _, n := range s.notices {
				named := n.Kind != incident.Recovered && strings.Contains(n.Headline(), f.finding.Name+" ")
				require.False(t, named && minuteOf(n) >= f.until, n.Headline())
			}
		}
		require.Empty(t, s.state.Open(s.Time))
	})
}

func TestLimitThatOpensAnIncidentIsLedByTheCauseAndStillNamed(t *testing.T) {
	s := newScript()
	require.Equal(t, kinds(incident.Opened), s.run(10, past("probe"), cause("cache", 2), wild("errors")))
	require.Equal(t, "cache high at 90, normally 10; probe at 10, over the limit of 5, and 1 more", s.last().Headline())
	require.Equal(t, evidence.Critical, s.last().Severity)
}

func TestMinorLimitIsAWarning(t *testing.T) {
	s, minor := newScript(), past("queue")
	minor.MinorLimit = true
	require.Equal(t, kinds(incident.Opened), s.run(30, minor))
	require.Equal(t, evidence.Warning, s.last().Severity)
}

func TestReminderLeadsWithWhatIsWrongNow(t *testing.T) {
	s := newScript()
	require.Equal(t, kinds(incident.Opened), s.run(235, past("a"), past("b")))
	require.Equal(t, kinds(incident.Reminder), s.run(10, calm("a"), past("b")))
	require.Equal(t, "b", s.last().Concerns[0].Name)
}

func TestIncidentIsCriticalOnlyWhileItHasALimit(t *testing.T) {
	for _, minutes := range []int{30, 600} { // The longer is past the time at which an incident sheds what has ended.
		s := newScript()
		s.policy.RemindEvery = 0
		require.Equal(t, kinds(incident.Opened), s.run(minutes, past("disk"), wild("web")))
		require.Equal(t, kinds(incident.Eased), s.run(30, calm("disk"), wild("web")))
		require.Equal(t, evidence.Warning, s.last().Severity)
		require.Equal(t, "web high at 90, normally 10", s.last().Headline())
		require.Equal(t, evidence.Back, s.last().Concerns[1].Ending)
		require.Equal(t, kinds(incident.Recovered), s.run(15, calm("disk"), calm("web")))
		require.Equal(t, evidence.Warning, s.last().Severity)
	}
}

func TestIncidentThatIsCalmingDownDoesNotEaseOnItsWay(t *testing.T) {
	s := newScript()
	require.Equal(t, kinds(incident.Opened), s.run(30, past("disk"), wild("web")))
	require.Empty(t, s.run(5, calm("disk"), wild("web")))
	require.Equal(t, kinds(incident.Recovered), s.run(15, calm("disk"), calm("web")))
}

func TestLimitIsNewsAgainThoughItsOldIncidentCannotEase(t *testing.T) {
	s := newScript()
	require.Equal(t, kinds(incident.Opened), s.run(30, past("disk"), wild("web")))
	s.Acknowledged, s.Silenced = []string{s.last().Incident}, func(name string) bool { return name == "web" }
	require.Empty(t, s.run(600, calm("disk"), wild("web")))
	require.Equal(t, kinds(incident.Opened), s.run(1, past("disk"), wild("web")))
	require.Equal(t, evidence.Critical, s.last().Severity)
}

func TestEasingIsNotHeldBackByTheWarningsCap(t *testing.T) {
	s := newScript()
	s.limits.MaxPerHour = 1
	require.Equal(t, kinds(incident.Opened), s.run(30, wild("web")))
	both := wild("web")
	both.PastLimit = learn.High
	require.Equal(t, kinds(incident.Escalated), s.run(2, both))
	s.limits.MaxPerHour = 2
	require.Equal(t, kinds(incident.Eased), s.run(15, wild("web")))
	require.False(t, s.last().Capped)
}

func ofService(name string, f *incident.Finding) *incident.Finding {
	f.Subject = series.Subject{Kind: series.Service, Name: name}
	return f
}

func TestServicesLimitThatIsPassedForOneSampleIsToldWhateverIsOpen(t *testing.T) {
	for _, interval := range []time.Duration{10 * time.Second, time.Minute} {
		for _, service := range []string{"web", "cache"} {
			s, first := newScript(), ofService("web", past("first"))
			s.Interval = interval
			sample := func(findings ...*incident.Finding) {
				s.run(1, findings...)
				s.Time = s.Time.Add(interval - time.Minute)
			}
			for len(s.notices) == 0 {
				sample(first)
			}
			sample(first, ofService(service, past("oom")))
			for range 5 {
				sample(first, ofService(service, calm("oom")))
			}
			require.Len(t, s.notices, 2)
			require.Equal(t, "oom", s.last().Concerns[0].Name)
		}
	}
}

func TestTroubleThatHadEndedIsNewsAgainThoughItsIncidentGoesOn(t *testing.T) {
	for _, fault := range []func(string) *incident.Finding{past, wild} {
		s := newScript()
		require.Equal(t, kinds(incident.Opened), s.run(10, past("disk"), fault("cache")))
		require.Empty(t, s.run(60, past("disk"), calm("cache")))
		require.Equal(t, kinds(incident.Opened), s.run(10, past("disk"), fault("cache")))
		require.Equal(t, "cache", s.last().Concerns[0].Name)
		require.Equal(t, kinds(incident.Recovered, incident.Recovered), s.run(60, calm("disk"), calm("cache")))
	}
}

func TestNoiseInWhatHasEndedDoesNotPutOffTheRecovery(t *testing.T) {
	s := newScript()
	require.Equal(t, kinds(incident.Opened), s.run(5, wild("a"), wild("b")))
	require.Empty(t, s.run(20, wild("a"), calm("b")))
	require.Equal(t, kinds(incident.Recovered), s.run(15, calm("a"), at("b", learn.Dev2, 20, 0.3)))
}

func TestIncidentEndsThoughItsLastMemberBecomesACauseOfItsOwn(t *testing.T) {
	s := newScript()
	s.policy.RemindEvery = 0
	require.Equal(t, kinds(incident.Opened), s.run(30, wild("a")))
	require.Empty(t, s.run(400, wild("a"), odd("b")))
	require.Equal(t, kinds(incident.Recovered), s.run(30, calm("a"), odd("b")))
	require.Equal(t, kinds(incident.Opened), s.run(5, calm("a"), wild("b")))
	require.Equal(t, "b", s.last().Concerns[0].Name)
	s.run(30, calm("a"), calm("b"))
	require.Empty(t, s.state.Open(s.Time))
}

func TestIncidentEndsWhenASensorThatWorksHasNothingLeftToMeasure(t *testing.T) {
	idle := unknown("latency")
	idle.Sensor = "disks"
	for ending, calmMinutes := range map[evidence.Ending]int{evidence.Gone: 0, evidence.Back: 1} {
		s := newScript()
		s.policy.DeadAfter, s.Health = 24*time.Hour, []series.Health{{Sensor: "disks", Problem: "hung"}}
		require.Equal(t, kinds(incident.Opened), s.run(5, wild("latency")))
		s.run(calmMinutes, calm("latency"))
		require.Empty(t, s.run(90, idle), "a failing sensor shows nothing")
		s.Health[0].Problem = ""
		require.Equal(t, kinds(incident.Recovered), s.run(60, idle))
		require.Equal(t, ending, s.last().Concerns[0].Ending)
	}
}

func TestForecastThatWasWithdrawnIsToldWithTheValueThatItWasMadeAt(t *testing.T) {
	s, filling := newScript(), calm("disk")
	s.Interval = time.Second
	filling.Soon, filling.TimeLeft, filling.Value = true, time.Hour, 2
	require.Empty(t, s.run(1, filling))
	require.Equal(t, kinds(incident.Opened), s.run(10, calm("disk")))
	require.Equal(t, "disk at 2, runs out in 1h", s.last().Headline())
}

func TestALaterSubjectNamesNoForecastThatWasWithdrawn(t *testing.T) {
	s, filling := newScript(), calm("disk")
	filling.Soon, filling.TimeLeft = true, time.Hour
	s.run(5, wild("cpu"), filling)
	require.Contains(t, s.last().Headline(), "runs out")
	s.run(1, wild("cpu"), calm("disk"))
	require.Equal(t, "cpu high at 90, normally 10, and 1 more", s.state.Open(s.Time)[0].Headline())
}

func TestWhatOnlyFollowedDoesNotPutOffTheRecovery(t *testing.T) {
	s := newScript()
	require.Equal(t, kinds(incident.Opened), s.run(45, wild("web")))
	require.Empty(t, s.run(5, wild("web"), odd("cache")))
	require.Equal(t, kinds(incident.Recovered), s.run(15, calm("web"), odd("cache")))
	require.Equal(t, "web high at 90, normally 10", s.last().Headline())
	require.Empty(t, s.run(300, calm("web"), odd("cache")))
}

func TestALeakAndTheForecastThatFollowsAreOneIncident(t *testing.T) {
	s, leak, memory := newScript(), wild("svc_mem_indexer"), calm("mem_used")
	leak.Resource, memory.Resource, memory.RunsOut = series.Memory, series.Memory, series.Bound{Direction: "high", At: 100}
	require.Equal(t, kinds(incident.Opened), s.run(70, leak, memory))
	memory.Soon, memory.TimeLeft = true, 6*time.Hour
	require.Equal(t, kinds(incident.Grew), s.run(30, leak, memory))
	require.Equal(t, s.notices[0].ID, s.last().Thread())
}

func TestADisksAnomalyAndForecastThatAreNewsTogetherAreToldOnce(t *testing.T) {
	s, disk := newScript(), wild("diskfree")
	require.Equal(t, kinds(incident.Opened), s.run(1, wild("writes")))
	require.Empty(t, s.run(40, wild("writes"), odd("diskfree")))
	disk.Soon, disk.TimeLeft, disk.RunsOut = true, 2*time.Hour, series.Bound{Direction: "low"}
	require.Equal(t, kinds(incident.Grew), s.run(5, wild("writes"), disk))
}

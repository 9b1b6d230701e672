package incident_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"homeostat/envd/internal/incident"
	"homeostat/internal/exchange/evidence"
)

func TestSecondLimitIsMailedOnceItHasLastedAndLeadsTheSubject(t *testing.T) {
	for _, first := range []*incident.Finding{past("a"), calm("a"), unknown("a")} {
		s := newScript()
		require.Equal(t, kinds(incident.Opened), s.run(2, past("a"), calm("b")))
		require.Empty(t, s.run(4, first, past("b")))
		require.Equal(t, kinds(incident.Grew), s.run(1, first, past("b")))
		require.Equal(t, "b at 10, over the limit of 5, and 1 more", s.last().Headline())
		require.Equal(t, kinds(incident.Recovered), s.run(15, calm("a"), calm("b")))
		require.Equal(t, "b at 10, over the limit of 5, and 1 more", s.last().Title)
	}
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
		require.Equal(t, "web high at 90, normally 10, and 1 more", s.last().Headline())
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
	s.limits.MaxPerHour = 2
	require.Equal(t, kinds(incident.Opened), s.run(30, wild("web")))
	require.Equal(t, kinds(incident.Grew), s.run(8, wild("web"), wild("x")))
	require.Equal(t, kinds(incident.Escalated), s.run(2, wild("web"), past("disk")))
	require.Equal(t, kinds(incident.Eased), s.run(15, wild("web"), calm("disk")))
	require.False(t, s.last().Capped)
}

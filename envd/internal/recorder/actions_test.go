package recorder

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/envd/internal/incident"
	"homeostat/envd/internal/pipeline"
	"homeostat/internal/exchange/evidence"
	"homeostat/internal/exchange/repairs"
)

func TestAnActionReachesAnIncidentThatOpensLaterAndItsOutcomeOneThatHasClosed(t *testing.T) {
	b := newBench(t)
	i := evidence.Incident{ID: evidence.NewID("other", b.now), Start: b.now, Concerns: []evidence.Concern{{Name: "disk", Since: b.now}}}
	earlier := repairs.Action{Time: b.now.Add(-time.Hour), Observables: []string{"disk"}, What: "for other trouble"}
	action := repairs.Action{Time: b.now.Add(time.Second), Observables: []string{"disk"}, What: "tidy"}
	round := func(updates ...incident.Update) []repairs.Action {
		b.Observe(&pipeline.Round{Time: b.now, Interval: time.Minute, Outcome: incident.Outcome{Updates: updates}}, nil)
		b.NoteActions([]repairs.Action{earlier, action})
		return b.Actions(i.ID)
	}
	require.Empty(t, round())
	require.Equal(t, []repairs.Action{action}, round(incident.Update{Incident: i, Kind: incident.Opened}))
	i.End = b.now.Add(time.Hour)
	round(incident.Update{Incident: i, Kind: incident.Recovered})
	action.Outcome = repairs.Cured
	require.Equal(t, []repairs.Action{action}, round())
}

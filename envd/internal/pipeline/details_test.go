package pipeline_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/envd/internal/incident"
	"homeostat/envd/internal/pipeline"
	"homeostat/internal/series"
)

func TestEpisodeKeepsTheLatestDetailsAsSafeTextAndTheFeedHasNone(t *testing.T) {
	p := pipeline.New(pipeline.Settings{
		Incidents: incident.DefaultPolicy(time.UTC),
		Rules:     func(series.Observable) pipeline.Rules { return pipeline.Rules{LimitAbove: new(0.0)} },
	})
	now := monday
	step := func(details ...string) *pipeline.Round {
		now = now.Add(time.Minute)
		reading := series.Observable{Name: "errors"}.Is(1).With(details...)
		return p.Step(&pipeline.Input{Time: now, Interval: time.Minute, Readings: []series.Reading{reading}})
	}
	for n := range 20 {
		step(fmt.Sprint("secret ", n), fmt.Sprint("secret ", n))
	}
	step()
	round := step("secret \x1b[2J", "secret"+strings.Repeat("€", 5000))

	e := round.Episodes[0]
	require.Len(t, e.Details, series.MaxDetails)
	assert.Equal(t, []string{"secret 14", "secret 15", "secret 16", "secret 17", "secret 18", "secret 19", `secret \x1b[2J`}, e.Details[:7])
	assert.Equal(t, "secret"+strings.Repeat("€", 98)+"…", e.Details[7])
	assert.Contains(t, e.Evidence(), "\n  secret 19\n")
	published, err := json.Marshal(round.Feed())
	require.NoError(t, err)
	assert.NotContains(t, string(published), "secret")
}

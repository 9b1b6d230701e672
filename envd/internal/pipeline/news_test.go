package pipeline_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"homeostat/envd/internal/incident"
	"homeostat/envd/internal/pipeline"
	"homeostat/internal/series"
	"homeostat/learn"
)

// steadyHost has six series at 100, and has learned them.
type steadyHost struct {
	*pipeline.Pipeline
	in    pipeline.Input
	noise *rand.Rand
}

func newSteadyHost(interval, recoverAfter time.Duration, strength float64) *steadyHost {
	settings := pipeline.Settings{Incidents: incident.DefaultPolicy(time.UTC), Rules: func(series.Observable) pipeline.Rules { return pipeline.Rules{} }}
	settings.Incidents.RecoverAfter, settings.Host.Strength = recoverAfter, strength
	h := &steadyHost{pipeline.New(settings), pipeline.Input{Time: monday, Interval: interval}, rand.New(rand.NewPCG(1, 2))}
	h.run(max(600, int(3*24*time.Hour/interval)), 1)
	return h
}

// step multiplies the first three series by factor.
func (h *steadyHost) step(factor float64) *pipeline.Round {
	return h.stepEach([6]float64{factor, factor, factor, 1, 1, 1})
}

func (h *steadyHost) stepEach(factors [6]float64) *pipeline.Round {
	h.in.Time, h.in.Readings = h.in.Time.Add(h.in.Interval), h.in.Readings[:0]
	for i, factor := range factors {
		h.in.Readings = append(h.in.Readings, series.Observable{Name: fmt.Sprint("s", i)}.Is(factor*(100+3*h.noise.NormFloat64())))
	}
	return h.Step(&h.in)
}

// run gives the kinds of the updates in so many rounds.
func (h *steadyHost) run(rounds int, factor float64) (kinds []incident.Kind) {
	for range rounds {
		for _, u := range h.step(factor).Updates {
			kinds = append(kinds, u.Kind)
		}
	}
	return kinds
}

func (h *steadyHost) recover(t *testing.T) {
	t.Helper()
	for range 100 {
		if slices.Contains(h.run(1, 1), incident.Recovered) {
			return
		}
	}
	t.Fatal("no recovery")
}

func TestAnOutageAfterARecoveryIsNewsHoweverSoonItComes(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		interval, recoverAfter time.Duration
		// These are in rounds: the first outage, the calm after its recovery, and the wait for the second mail.
		first, calm, within int
	}{
		{time.Minute, 15 * time.Minute, 30, 0, 5},
		{time.Minute, 15 * time.Minute, 3, 0, 5},
		{time.Minute, 15 * time.Minute, 30, 45, 5},
		{time.Minute, time.Minute, 30, 0, 5},
		{time.Minute, 0, 3, 0, 15},
		{5 * time.Minute, 15 * time.Minute, 6, 0, 3},
		{5 * time.Minute, 15 * time.Minute, 6, 6, 3},
		{time.Hour, 15 * time.Minute, 4, 0, 3},
	} {
		h := newSteadyHost(c.interval, c.recoverAfter, learn.DefaultStrength)
		assert.Contains(t, h.run(c.first, 0.1), incident.Opened, "%+v", c)
		h.recover(t)
		h.run(c.calm, 1)
		assert.Contains(t, h.run(c.within, 0.1), incident.Opened, "the second outage of %+v", c)
	}
}

func TestABlipJustBeforeAnOutageDoesNotSwallowItsNews(t *testing.T) {
	t.Parallel()
	h := newSteadyHost(5*time.Minute, 15*time.Minute, 4*learn.DefaultStrength)
	assert.Empty(t, h.stepEach([6]float64{1, 1, 1, 1, 1, 3}).Updates)
	assert.Contains(t, h.run(4, 0.5), incident.Opened)
}

func TestBlipsAfterARecoveryAreNoNews(t *testing.T) {
	t.Parallel()
	h := newSteadyHost(time.Minute, 15*time.Minute, learn.DefaultStrength)
	assert.Contains(t, h.run(10, 0.1), incident.Opened)
	h.recover(t)
	for range 4 {
		assert.Empty(t, append(h.run(2, 0.1), h.run(20, 1)...))
	}
}

func TestALowStrengthTellsOfAHostThatIsNearlyAnomalousAndSetsNoClass(t *testing.T) {
	t.Parallel()
	for strength, early := range map[float64]bool{2: true, learn.DefaultStrength: false} {
		h := newSteadyHost(time.Minute, 15*time.Minute, strength)
		round := h.step(1)
		for factor := 1.0; len(round.Updates) == 0 && factor < 3; factor += 0.002 {
			round = h.step(factor)
		}
		assert.NotEmpty(t, round.Updates, "strength %v", strength)
		assert.Equal(t, early, round.Verdict.Level == learn.Normal, "strength %v", strength)
		assert.Equal(t, early, round.Host().Until.IsZero(), "strength %v", strength)
	}
}

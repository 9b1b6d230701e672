package demo

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/learn"
)

func TestBandsStayWhenTheDemoGoesLive(t *testing.T) {
	model, noise, now := learn.New(learn.Settings{}), rand.New(rand.NewPCG(1, 1)), time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)
	sample := func(count int, interval time.Duration) (deviation float64) {
		for range count {
			now = now.Add(interval - time.Millisecond) // A sample may come a little early.
			model.Observe(now, 100+5*noise.NormFloat64())
		}
		return model.Expect(now).Above
	}
	before := sample(2*24*60, time.Minute)
	assert.InEpsilon(t, before, sample(30, Interval), 0.3)
}

func TestNoServiceStandsStillInAnothersFault(t *testing.T) {
	now := time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)
	h, err := NewHost(t.Context(), now)
	require.NoError(t, err)
	for _, fault := range h.plan[:3] { // The oldest, since the simulation must run up to them.
		seen := map[string]map[float64]bool{"svc_cpu_nginx": {}, "svc_mem_postgresql": {}, "svc_io_dovecot": {}}
		const samples = 10
		for n := range samples {
			for _, r := range h.readingsAt(fault.From.Add(time.Duration(n)*fault.To.Sub(fault.From)/samples), false) {
				if values := seen[r.Name]; values != nil {
					values[r.Value] = true
				}
			}
		}
		for name, values := range seen {
			assert.Greater(t, len(values), samples/2, "%s in the %s", name, fault.Name)
		}
	}
}

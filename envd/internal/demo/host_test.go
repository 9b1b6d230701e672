package demo

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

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

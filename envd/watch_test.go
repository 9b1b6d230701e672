package envd

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/internal/exchange/feed"
)

func TestOneFeedTellsOfTheWholeWatch(t *testing.T) {
	s := simulate(t, 5*time.Minute, "")
	s.skipCheckpoints()
	group := func() feed.Group {
		f, err := feed.Read(s.dirs.Run)
		require.NoError(t, err)
		return f.Account(f.Time).Groups[0]
	}
	s.x(100, 1)
	assert.Equal(t, feed.Group{Names: []string{"x", feed.WholeHost}, Blind: feed.Learning}, group())
	for s.feed.latest.Observables[0].Level == feed.Learning {
		s.x(100, 1)
	}
	trained := s.feed.latest.Time
	s.x(100, 300)
	s.x(1000, 6)
	anomaly := group().Watch.Anomaly
	require.Equal(t, feed.High, anomaly.Direction)
	assert.True(t, anomaly.Last.After(anomaly.First))

	s.x(100, 12)
	s.stop()
	s.start()
	s.x(100, 2)
	anomaly.Over = true
	assert.NotContains(t, s.classes(), feed.AnyAnomalous)
	assert.Equal(t, feed.Group{Names: []string{"x"}, Watch: feed.Watch{Since: trained, Until: s.feed.latest.Time, Anomaly: anomaly}}, group(),
		"neither the end of the hold nor a quick restart loses anything")

	s.crash()
	s.clock = s.clock.Add(time.Hour)
	s.start()
	s.x(100, 1)
	assert.Equal(t, feed.Watch{Since: s.feed.latest.Time, Until: s.feed.latest.Time, Anomaly: anomaly}, group().Watch)

	s.readings[0].Known = false
	for range 4 {
		s.tick()
	}
	assert.Equal(t, feed.Unknown, group().Blind)

	s.clock = s.clock.Add(time.Hour)
	s.boot = s.clock.Add(-time.Minute)
	s.x(100, 1)
	assert.Equal(t, feed.Unknown, group().Blind, "nothing can be anomalous just after a boot")
}

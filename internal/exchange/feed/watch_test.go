package feed_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"homeostat/internal/exchange/feed"
)

func TestWhereAnAnomalyBegins(t *testing.T) {
	var w feed.Watch
	at := func(minute int) time.Time { return time.Date(2026, 3, 2, 9, minute, 0, 0, time.UTC) }
	for _, c := range []struct {
		minute           int
		level, direction string
		since, first     int
	}{
		{10, feed.Anomalous, feed.High, 10, 10},
		{11, feed.Dev2, feed.High, 10, 10},
		{14, feed.Anomalous, feed.High, 10, 10},
		{15, feed.Dev1, feed.High, 10, 10},
		{16, feed.Dev3, feed.High, 10, 10},
		{17, feed.Anomalous, feed.High, 10, 17},
		{21, feed.Anomalous, feed.Low, 21, 21},
		{5, feed.Normal, "", 5, 5}, // The clock was set back.
	} {
		w.Note(at(c.minute), time.Minute, c.level, c.direction)
		assert.Equal(t, at(c.since), w.Since, c)
		assert.Equal(t, at(c.first), w.Anomaly.First, c)
	}
}

func TestAnAccountGroupsWhatIsAlike(t *testing.T) {
	now := time.Now()
	quiet := feed.Watch{Since: now.Add(-time.Hour), Until: now}
	loud := quiet
	loud.Note(now, time.Minute, feed.Anomalous, feed.High)
	f := feed.Feed{Time: now, IntervalSeconds: 60, Observables: []feed.Observable{
		{Name: "a", Watch: quiet},
		{Name: "b", Watch: loud, Classes: []feed.Class{{Name: "b_high_anomalous", Until: now.Add(feed.Hold)}}},
		{Name: "c", Watch: quiet, Classes: []feed.Class{{Name: "c_low_limit", Until: now.Add(feed.Hold)}, {Name: "c_low_dev1", Until: now.Add(feed.Hold)}}},
	}}
	assert.Equal(t, feed.Account{Sampled: now, Fresh: true, Anomalous: []string{"b_high_anomalous", "c_low_limit"}, Groups: []feed.Group{
		{Names: []string{"a", "c"}, Watch: quiet}, {Names: []string{"b"}, Watch: loud},
	}}, f.Account(now))
	assert.False(t, f.Account(now.Add(time.Hour)).Fresh)
	assert.Zero(t, feed.Feed{}.Account(now))
}

package breaker

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"homeostat/internal/exchange/feed"
	"homeostat/internal/state/statedir"
)

func TestOnlyAVerdictEndsACause(t *testing.T) {
	causes := []string{"x_high_limit", "x_high_dev2", "any_anomalous", "any_limit", "!x_normal"}
	sample := func(level string, value *float64, judgedAgo time.Duration, classes ...string) feed.Feed {
		o := feed.Observable{Name: "x", Level: level, Value: value}
		o.Watch.Note(noon.Add(-judgedAgo), time.Minute, feed.Anomalous, feed.High)
		o.Watch.NoteLimit(noon.Add(-judgedAgo), feed.High)
		for _, name := range classes {
			o.Classes = append(o.Classes, feed.Class{Name: name})
		}
		return feed.Feed{Time: noon, IntervalSeconds: 60, Observables: []feed.Observable{o}}
	}
	normal := sample(feed.Normal, new(1.0), 0, "x_normal")
	stopped, old, dormant := normal, normal, sample(feed.Unknown, nil, time.Hour)
	stopped.Stopped, old.Time, dormant.Observables[0].EntropyOf = true, noon.Add(-time.Hour), "y"
	for name, c := range map[string]struct {
		feed feed.Feed
		want []string
	}{
		"normal":          {normal, causes},
		"still anomalous": {sample(feed.Anomalous, new(9.0), 0, "x_high_anomalous", "x_high_limit"), nil},
		"no feed":         {feed.Feed{}, nil},
		"stopped":         {stopped, nil},
		"stale":           {old, nil},
		"no reading":      {sample(feed.Unknown, nil, time.Hour, "x_unknown"), nil},
		"none for days":   {sample(feed.Unknown, nil, 2*lostAfter, "x_unknown"), causes[:4]},
		"not listed":      {feed.Feed{Time: noon, IntervalSeconds: 60}, causes[:4]},
		"learning":        {sample(feed.Learning, new(1.0), time.Hour, "x_learning"), []string{"x_high_limit", "any_limit"}},
		"settling":        {sample(feed.Dev1, new(1.0), time.Hour, "x_high_dev1"), []string{"x_high_limit", "any_limit"}},
		"no traffic":      {dormant, causes[:4]},
	} {
		ended := EndedIn(c.feed, noon)
		assert.ElementsMatch(t, c.want, slices.DeleteFunc(slices.Clone(causes), func(cause string) bool { return !ended(cause) }), name)
	}
}

func TestALostSensorDoesNotDisarmARule(t *testing.T) {
	l := Breaker{Dirs: statedir.Under(t.TempDir())}
	runs := func(minute int, causes ...string) bool {
		return admit(t, l, Request{Key: "rule", Causes: causes}, minute).Allowed
	}
	assert.True(t, runs(0, "a_high_limit"))
	assert.False(t, runs(100, "a_high_limit", "b_high_limit"))
	assert.False(t, runs(200, "a_high_dev2"))
	assert.False(t, runs(300, "!b_normal"), "a stopped daemon is no new incident")
	assert.True(t, runs(400, "b_high_limit"))
	assert.False(t, runs(500, "a_high_limit"), "it has still not been seen to end")
}

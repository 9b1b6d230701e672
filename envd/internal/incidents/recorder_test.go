package incidents

import (
	"context"
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/internal/evidence"
	"homeostat/internal/feed"
)

// bench is a recorder on a real folder, with a scripted clock, disk and look.
type bench struct {
	*Recorder
	t       *testing.T
	folder  evidence.Folder
	now     time.Time
	full    error
	looks   [][]string
	normals int
}

func newBench(t *testing.T) *bench {
	b := &bench{t: t, folder: evidence.In(t.TempDir()), now: time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)}
	b.Recorder = Open(b.folder, func() error { return b.full }, b, func(err error) { t.Error(err) })
	return b
}

func (*bench) Explains(name string) bool               { return name == "cpu" || name == "loadavg" }
func (b *bench) NoteNormal(context.Context, time.Time) { b.normals++ }

func (b *bench) Look(_ context.Context, now time.Time, names []string) (map[string]*evidence.Processes, time.Duration, error) {
	b.looks = append(b.looks, names)
	found := map[string]*evidence.Processes{}
	for _, name := range names {
		found[name] = &evidence.Processes{Time: now}
	}
	return found, 100 * time.Millisecond, nil
}

func (b *bench) sample(level, direction string, value float64, names ...string) {
	var findings []Finding
	for _, name := range names {
		findings = append(findings, Finding{Observable: &feed.Observable{Name: name, Level: level, Direction: direction, Value: &value}})
	}
	b.Observe(b.now, time.Minute, false, findings)
	if looked := b.Looked(); looked != nil {
		<-looked
	}
	require.ErrorIs(b.t, b.Flush(), b.full)
	b.now = b.now.Add(time.Minute)
}

// flap makes an incident of each sample, by changing direction.
func (b *bench) flap(level string, count int, names ...string) {
	for i := range count {
		b.sample(level, []string{feed.High, feed.Low}[i%2], 10, names...)
	}
}

func (b *bench) kept(names ...string) []evidence.Incident {
	kept, skipped, err := b.folder.List(names...)
	require.NoError(b.t, err)
	require.Empty(b.t, skipped)
	return kept
}

func TestNeitherNoiseNorFlappingPushesOutARealAnomaly(t *testing.T) {
	b := newBench(t)
	b.full = syscall.ENOSPC // Memory is bounded as the disk is.
	b.sample(feed.Anomalous, feed.High, 99, "real")
	b.sample(feed.Normal, "", 1, "real")
	var noisy []string
	for i := range 50 {
		noisy = append(noisy, fmt.Sprint("noise", i))
	}
	b.flap(feed.Dev2, 10, noisy...)
	b.flap(feed.Anomalous, maxSerious+10, "flapping")
	assert.Empty(t, b.kept())
	b.full = nil
	b.flap(feed.Anomalous, 10, "flapping")
	assert.Len(t, b.kept("real"), 1)
	assert.Len(t, b.kept("flapping"), maxSerious-1)
	assert.Len(t, b.kept(noisy...), maxSlight)
}

func TestOneLookServesAllAndIsRepeatedOnlyAsTheIncidentGrows(t *testing.T) {
	b := newBench(t)
	for range 90 {
		b.sample(feed.Normal, "", 1, "cpu")
	}
	assert.Equal(t, 2, b.normals)
	var peak time.Time
	for _, value := range []float64{40, 41, 90, 89, 50} {
		if value == 90 {
			peak = b.now
		}
		b.sample(feed.Anomalous, feed.High, value, "cpu", "loadavg", "other")
	}
	assert.Equal(t, [][]string{{"cpu", "loadavg"}, {"cpu", "loadavg"}}, b.looks)
	assert.Equal(t, peak, b.kept("cpu")[0].Processes.Time)
	for range 90 {
		b.sample(feed.Anomalous, feed.High, 50, "cpu")
	}
	assert.Equal(t, 2, b.normals, "an incident is not what is normal")
}

func TestNoiseGetsFewLooksAndLeavesThemForWhatIsSerious(t *testing.T) {
	b := newBench(t)
	b.flap(feed.Dev2, 100, "cpu")
	assert.InDelta(t, 9, len(b.looks), 1, "three saved up, and 100 ms in each 1,000 s")
	assert.Contains(t, b.kept("cpu")[5].Missing, "no look was taken")
	b.sample(feed.Anomalous, feed.High, 50, "loadavg")
	assert.NotNil(t, b.kept("loadavg")[0].Processes)
}

func TestAnIncidentThatBeginsDuringALookGetsTheNext(t *testing.T) {
	for _, stopped := range []bool{false, true} {
		b, value := newBench(t), 50.0
		for _, name := range []string{"cpu", "loadavg"} { // No Flush collects the first look in between.
			o := &feed.Observable{Name: name, Level: feed.Anomalous, Direction: feed.High, Value: &value}
			b.Observe(b.now, time.Second, false, []Finding{{Observable: o}})
		}
		if stopped {
			require.NoError(t, b.Close())
			assert.Equal(t, interrupted, b.kept("loadavg")[0].Missing)
			assert.False(t, b.kept("loadavg")[0].Looking)
			continue
		}
		<-b.Looked()
		require.NoError(t, b.Flush())
		require.True(t, b.kept("loadavg")[0].Looking, "readers must wait for it")
		assert.Empty(t, b.kept("loadavg")[0].Missing)
		<-b.Looked()
		require.NoError(t, b.Flush())
		assert.NotNil(t, b.kept("loadavg")[0].Processes)
		assert.False(t, b.kept("loadavg")[0].Looking)
	}
}

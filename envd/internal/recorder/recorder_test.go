package recorder

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/envd/internal/incident"
	"homeostat/envd/internal/pipeline"
	"homeostat/internal/exchange/evidence"
	"homeostat/internal/series"
	"homeostat/internal/units"
	"homeostat/learn"
	"homeostat/sensors"
)

// bench is a recorder on a real folder, with a scripted clock, disk and look.
type bench struct {
	*Recorder
	t       *testing.T
	folder  evidence.Folder[evidence.Episode]
	now     time.Time
	full    error
	looks   [][]string
	normals int
	tracked map[string]*pipeline.Series
}

func newBench(t *testing.T) *bench {
	dir := t.TempDir()
	b := &bench{t: t, folder: evidence.Episodes(dir), now: time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC), tracked: map[string]*pipeline.Series{}}
	b.Recorder, _ = Open(dir, func() error { return b.full }, b, func(err error) { t.Error(err) })
	return b
}

func (b *bench) NoteNormal(context.Context, time.Time) { b.normals++ }

func (b *bench) Look(_ context.Context, now time.Time, observables []series.Observable) (map[string]*evidence.Processes, time.Duration, error) {
	var names []string
	found := map[string]*evidence.Processes{}
	for _, o := range observables {
		names, found[o.Name] = append(names, o.Name), &evidence.Processes{Time: now}
	}
	b.looks = append(b.looks, names)
	return found, 100 * time.Millisecond, nil
}

// observe gives the named series a verdict. Processes can explain cpu and loadavg.
func (b *bench) observe(level learn.Level, direction learn.Direction, value float64, names ...string) {
	round := &pipeline.Round{Time: b.now, Interval: time.Minute}
	for _, name := range names {
		s := cmp.Or(b.tracked[name], new(pipeline.Series))
		s.Reading = series.Observable{Name: name, Resource: map[string]series.Resource{"cpu": series.CPU, "loadavg": series.CPU}[name]}.Is(value)
		s.Verdict, s.Explain = learn.Verdict{Level: level, Direction: direction, Value: value}, func() string { return "" }
		b.tracked[name], round.Series = s, append(round.Series, s)
		round.Episodes = append(round.Episodes, s.Age(b.now, time.Minute), s.Note(b.now, time.Minute, false), s.Episode)
	}
	round.Episodes = slices.DeleteFunc(round.Episodes, func(e *incident.Episode) bool { return e == nil })
	b.Observe(round, nil)
}

func (b *bench) sample(level learn.Level, direction learn.Direction, value float64, names ...string) {
	b.observe(level, direction, value, names...)
	if looked := b.Looked(); looked != nil {
		<-looked
	}
	require.ErrorIs(b.t, b.Flush(), b.full)
	b.now = b.now.Add(time.Minute)
}

// flap makes an episode of each sample, by changing direction.
func (b *bench) flap(level learn.Level, count int, names ...string) {
	for i := range count {
		b.sample(level, []learn.Direction{learn.High, learn.Low}[i%2], 10, names...)
	}
}

func (b *bench) kept(names ...string) []evidence.Episode {
	kept, skipped, err := b.folder.List(names...)
	require.NoError(b.t, err)
	require.Empty(b.t, skipped)
	return kept
}

func TestNeitherNoiseNorFlappingPushesOutARealAnomaly(t *testing.T) {
	b := newBench(t)
	b.full = syscall.ENOSPC // Memory is bounded as the disk is.
	b.sample(learn.Anomalous, learn.High, 99, "real")
	b.sample(learn.Normal, 0, 1, "real")
	var noisy []string
	for i := range 50 {
		noisy = append(noisy, fmt.Sprint("noise", i))
	}
	b.flap(learn.Dev2, 10, noisy...)
	b.flap(learn.Anomalous, maxSerious+10, "flapping")
	assert.Empty(t, b.kept())
	b.full = nil
	b.flap(learn.Anomalous, 10, "flapping")
	assert.Len(t, b.kept("real"), 1)
	assert.Len(t, b.kept("flapping"), maxSerious-1)
	assert.Len(t, b.kept(noisy...), maxSlight)
}

func TestOneLookServesAllAndIsRepeatedOnlyAsTheIncidentGrows(t *testing.T) {
	b := newBench(t)
	for range 90 {
		b.sample(learn.Normal, 0, 1, "cpu")
	}
	assert.Equal(t, 2, b.normals)
	var peak time.Time
	for _, value := range []float64{40, 41, 90, 89, 50} {
		if value == 90 {
			peak = b.now
		}
		b.sample(learn.Anomalous, learn.High, value, "cpu", "loadavg", "other")
	}
	assert.Equal(t, [][]string{{"cpu", "loadavg"}, {"cpu", "loadavg"}}, b.looks)
	assert.Equal(t, peak, b.kept("cpu")[0].Processes.Time)
	for range 90 {
		b.sample(learn.Anomalous, learn.High, 50, "cpu")
	}
	assert.Equal(t, 2, b.normals, "an incident is not what is normal")
}

func TestNoiseGetsFewLooksAndLeavesThemForWhatIsSerious(t *testing.T) {
	b := newBench(t)
	b.flap(learn.Dev2, 100, "cpu")
	assert.InDelta(t, 9, len(b.looks), 1, "three saved up, and 100 ms in each 1,000 s")
	assert.Contains(t, b.kept("cpu")[5].Missing, "no look was taken")
	b.sample(learn.Anomalous, learn.High, 50, "loadavg")
	assert.NotNil(t, b.kept("loadavg")[0].Processes)
}

func TestAnIncidentThatBeginsDuringALookGetsTheNext(t *testing.T) {
	for _, stopped := range []bool{false, true} {
		b, value := newBench(t), 50.0
		for _, name := range []string{"cpu", "loadavg"} { // No Flush collects the first look in between.
			b.observe(learn.Anomalous, learn.High, value, name)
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

func TestEvidenceNamesTheServiceThatDepartedAndNotTheBiggest(t *testing.T) {
	p := pipeline.New(pipeline.Settings{Incidents: incident.DefaultPolicy(time.UTC), Rules: func(o series.Observable) pipeline.Rules {
		return pipeline.Rules{Learning: learn.Settings{MinChange: o.MinChange}}
	}})
	b, host := newBench(t), series.Observable{Name: "mem_used", Resource: series.Memory, MinChange: 10}
	memory := func(service string, mebibytes float64) series.Reading {
		return sensors.ServiceObservables(service)[series.ServiceMemory].Is(mebibytes * (1 << 20))
	}
	var round *pipeline.Round
	for i := range 200 {
		leak := float64(i / 199)
		round = p.Step(&pipeline.Input{Time: b.now.Add(time.Duration(i) * time.Minute), Interval: time.Minute, Readings: []series.Reading{
			host.Is(60 + 30*leak), memory("database", 9000), memory("shop", 300+3000*leak), memory("cron", 1+100*leak),
		}})
	}
	b.Observe(round, nil)
	require.NoError(t, b.Close())
	e := b.Episode(t.Context(), p.Series("mem_used").Episode.ID)
	require.Len(t, e.Services, 2)
	assert.Equal(t, evidence.Service{Name: "shop", Observable: "svc_mem_shop", Unit: units.Bytes, Value: 3300 << 20, Expected: 300 << 20}, e.Services[0])
	assert.Equal(t, "shop", e.Culprit())

	own := b.Episode(t.Context(), p.Series("svc_mem_cron").Episode.ID)
	own.Processes = &evidence.Processes{By: evidence.Memory, Changes: []evidence.Change{{Name: "shop", Before: 300 << 20, Now: 3300 << 20}}}
	assert.Equal(t, "cron", own.Culprit(), "one service's memory is not another's doing")
}

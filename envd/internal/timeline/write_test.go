package timeline

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/envd/internal/pipeline"
	"homeostat/internal/series"
)

var monday = time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)

// recording is a writer on a disk that can be made full. Each frame has one process, whose PID counts the samples.
type recording struct {
	*Writer
	t        testing.TB
	pipeline *pipeline.Pipeline
	full     error
	samples  int
}

func newRecording(t testing.TB) *recording {
	b := &recording{t: t, pipeline: pipeline.New(pipeline.Settings{SeriesOnly: true, Rules: func(o series.Observable) pipeline.Rules {
		return pipeline.Rules{LimitAbove: o.LimitAbove}
	}})}
	b.Writer = NewWriter(t.TempDir(), func() error { return b.full }, t.Errorf)
	return b
}

// sample adds a frame of about so many bytes.
func (b *recording) sample(at time.Duration, bytes int, readings ...series.Reading) error {
	b.samples++
	p := series.Process{PID: b.samples, Command: fmt.Sprint(b.samples, strings.Repeat("x", bytes))}
	b.Add(b.pipeline.Step(&pipeline.Input{Time: monday.Add(at), Interval: time.Minute, Readings: readings}), Notes{Processes: []series.Process{p}})
	return b.Flush()
}

func (b *recording) stored() (samples []int) {
	require.NoError(b.t, Scan(b.t.Context(), b.daemonDir, time.Time{}, func(f *Frame) bool {
		samples = append(samples, f.Processes[0].PID)
		return true
	}))
	return samples
}

func TestFramesWaitOnAFullDiskHoweverTheirFileEnds(t *testing.T) {
	for name, c := range map[string]struct {
		firstBytes int
		hours      [4]int
	}{
		"it does not":       {0, [4]int{1, 2, 3, 4}},
		"the day is over":   {0, [4]int{23, 24, 50, 75}},
		"the clock is back": {0, [4]int{9, 5, 3, 4}},
		"it is large":       {fileBytes - 1500, [4]int{1, 2, 3, 4}},
	} {
		t.Run(name, func(t *testing.T) {
			b := newRecording(t)
			require.NoError(t, b.sample(0, c.firstBytes))
			b.full = os.ErrInvalid
			for _, hour := range c.hours {
				require.Error(t, b.sample(time.Duration(hour)*time.Hour, 1000))
			}
			require.Equal(t, []int{1}, b.stored())
			b.full = nil
			require.NoError(t, b.sample(time.Duration(c.hours[3])*time.Hour+time.Minute, 0))
			require.ElementsMatch(t, []int{1, 2, 3, 4, 5, 6}, b.stored())
		})
	}
}

func TestWhatWaitsIsBoundedOverAllFiles(t *testing.T) {
	b := newRecording(t)
	b.full = os.ErrInvalid
	for n := range 20 {
		require.Error(t, b.sample(time.Duration(n)*fileSpan, maxBacklog/3))
	}
	b.full = nil
	require.NoError(t, b.sample(20*fileSpan, 0))
	require.Equal(t, []int{1, 2, 3, 21}, b.stored())
}

func TestAFileThatCannotBeWrittenKeepsOutNoLaterOne(t *testing.T) {
	b := newRecording(t)
	require.NoError(t, b.sample(0, 0))
	blocked := b.path
	require.NoError(t, errors.Join(os.Remove(blocked), os.Mkdir(blocked, 0o700)))
	require.Error(t, b.sample(time.Minute, maxBacklog))
	_ = b.sample(fileSpan, 0)
	require.NoError(t, b.sample(fileSpan+time.Minute, 0))
	require.NoError(t, os.Remove(blocked))
	require.Equal(t, []int{3, 4}, b.stored())
}

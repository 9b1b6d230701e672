package pipeline_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"homeostat/envd/internal/incident"
	"homeostat/envd/internal/pipeline"
	"homeostat/internal/series"
	"homeostat/learn"
)

func newReplay() *pipeline.Replay {
	return pipeline.NewReplay(pipeline.New(pipeline.Settings{
		Incidents: incident.DefaultPolicy(time.UTC), Rules: func(series.Observable) pipeline.Rules { return pipeline.Rules{} },
	}), time.Minute)
}

// steady has a sample every step, from monday plus offset.
func steady(name string, offset, step time.Duration, count int) series.History {
	h := series.History{Name: name}
	for i := range count {
		h.Times = append(h.Times, monday.Add(offset+time.Duration(i)*step).UnixMilli())
		h.Values = append(h.Values, float64(100+i*7919%13))
	}
	return h
}

func TestEachSeriesLearnsExactlyItsOwnSamplesWhateverTheOthersTimesAndThePages(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var all []series.History
		for i := range rapid.IntRange(1, 4).Draw(t, "series") {
			offset, step := rapid.IntRange(0, 7200).Draw(t, "offset"), rapid.SampledFrom([]int{10, 60, 61, 600}).Draw(t, "step")
			all = append(all, steady(fmt.Sprint("x", i), time.Duration(offset)*time.Second, time.Duration(step)*time.Second, rapid.IntRange(1, 40).Draw(t, "samples")))
		}
		r, cut := newReplay(), monday.UnixMilli()+rapid.Int64Range(0, 9e6).Draw(t, "cut")
		for _, bounds := range [][2]int64{{0, cut}, {cut + 1, 1 << 60}} {
			var page []series.History
			for _, h := range all {
				page = append(page, h.Between(bounds[0], bounds[1]))
			}
			require.NoError(t, r.Add(page))
		}
		require.NoError(t, r.Flush())
		for _, h := range all {
			alone := learn.New(learn.Settings{})
			for i, milli := range h.Times {
				alone.Observe(time.UnixMilli(milli), h.Values[i])
			}
			want, _ := alone.MarshalBinary()
			got, _ := r.Series(h.Name).Model.MarshalBinary()
			require.Equal(t, want, got, h.Name)
		}
	})
}

func TestSeriesThatAreOutOfPhaseShareRoundsAndASlowOneStandsBetweenItsSamples(t *testing.T) {
	r, sizes := newReplay(), map[int]int{}
	r.Visit = func(round *pipeline.Round) error {
		if round.Time.Sub(monday) > 20*time.Minute {
			require.Equal(t, time.Minute, round.Interval)
			sizes[len(round.Series)]++
		}
		return nil
	}
	require.NoError(t, r.Run(steady("a", 0, time.Minute, 100), steady("b", 17*time.Second, time.Minute, 100), steady("slow", 5*time.Second, 10*time.Minute, 10)))
	require.Equal(t, map[int]int{3: 80}, sizes)
}

// The time for a sample must not grow with the series, whether or not they keep time with each other.
func BenchmarkReplay(b *testing.B) {
	const samples = 400_000
	for _, phase := range []time.Duration{0, time.Millisecond} {
		for _, count := range []int{10, 100, 1000} {
			var all []series.History
			for i := range count {
				all = append(all, steady(fmt.Sprint("x", i), time.Duration(i)*phase, time.Minute, samples/count))
			}
			b.Run(fmt.Sprintf("series=%d/apart=%v", count, phase), func(b *testing.B) {
				for b.Loop() {
					require.NoError(b, newReplay().Run(all...))
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/samples, "ns/sample")
			})
		}
	}
}

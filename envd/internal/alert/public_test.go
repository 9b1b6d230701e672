package alert_test

import (
	"cmp"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/datasets"
	"homeostat/envd/internal/alert"
	"homeostat/learn"
)

var dataDir = flag.String("data", "", "folder of labelled CSV files, for BenchmarkMailRate")

// judged is a series with its verdicts, and whether each sample is labelled as an anomaly.
type judged struct {
	name     string
	times    []int64
	verdicts []learn.Verdict
	labels   []float64
	interval time.Duration
}

func judgeFile(b *testing.B, path string) judged {
	file, err := os.Open(path)
	require.NoError(b, err)
	defer file.Close()
	read, err := datasets.Read(file, datasets.ReadOptions{Select: []string{"value", "label"}})
	require.NoError(b, err, path)
	j := judged{name: filepath.Base(path)}
	for _, s := range read.Series {
		if s.Name == "label" {
			j.labels = s.Values
			continue
		}
		j.times = s.Times
		model := learn.New(learn.Settings{})
		for i, milli := range s.Times {
			j.verdicts = append(j.verdicts, model.Observe(time.UnixMilli(milli), s.Values[i]))
		}
	}
	require.Len(b, j.labels, len(j.times), path)
	var gaps []int64
	for i := range j.times[1:] {
		gaps = append(gaps, j.times[i+1]-j.times[i])
	}
	slices.Sort(gaps)
	j.interval = time.Duration(gaps[len(gaps)/2]) * time.Millisecond
	return j
}

// rate totals what hosts were mailed. An incident is labelled if it opened within an hour after a labelled sample of one of its series.
type rate struct{ weeks, seriesWeeks, incidents, unlabelled, mails, hosts float64 }

// add runs the rule over series as one host, sampled as often as the fastest of them. A slower one keeps its last verdict.
func (r *rate) add(host []judged) {
	round := alert.Round{Interval: slices.MinFunc(host, func(a, b judged) int { return cmp.Compare(a.interval, b.interval) }).interval}
	next, lastLabel := make([]int, len(host)), map[string]int64{}
	var state alert.State
	for now, end := host[0].times[0], lastTime(host); now <= end; now += round.Interval.Milliseconds() {
		round.Time, round.Observations = time.UnixMilli(now).UTC(), round.Observations[:0]
		for i, s := range host {
			for ; next[i] < len(s.times) && s.times[next[i]] <= now; next[i]++ {
				if s.labels[next[i]] != 0 {
					lastLabel[s.name] = s.times[next[i]] + s.interval.Milliseconds()
				}
			}
			if at := next[i] - 1; at >= 0 && now-s.times[at] < s.interval.Milliseconds() {
				round.Observations = append(round.Observations, alert.Observation{Name: s.name, Verdict: s.verdicts[at], Learned: time.Duration(at) * s.interval})
			}
		}
		if len(round.Observations) == 0 {
			continue
		}
		r.weeks += round.Interval.Hours() / 168
		r.seriesWeeks += float64(len(round.Observations)) * round.Interval.Hours() / 168
		r.count(state.Step(measuredPolicy(), round).Notices, lastLabel)
	}
	r.hosts++
}

func (r *rate) count(notices []alert.Notice, lastLabel map[string]int64) {
	for _, n := range notices {
		if !n.Capped && n.Kind != alert.Daily {
			r.mails++
		}
		if n.Kind != alert.Opened {
			continue
		}
		r.incidents++
		if !slices.ContainsFunc(n.Concerns, func(c alert.Concern) bool { return n.Time.Sub(time.UnixMilli(lastLabel[c.Name])) <= time.Hour }) {
			r.unlabelled++
		}
	}
}

func lastTime(host []judged) (last int64) {
	for _, s := range host {
		last = max(last, s.times[len(s.times)-1])
	}
	return last
}

// BenchmarkMailRate measures the rule on labelled files: each alone, and as one host wherever their times overlap.
func BenchmarkMailRate(b *testing.B) {
	if *dataDir == "" {
		b.Skip("name a folder with -data")
	}
	paths, err := filepath.Glob(filepath.Join(*dataDir, "*.csv*"))
	require.NoError(b, err)
	var all []judged
	for _, path := range paths {
		all = append(all, judgeFile(b, path))
	}
	slices.SortFunc(all, func(a, b judged) int { return cmp.Compare(a.times[0], b.times[0]) })
	var alone, grouped rate
	first := 0
	for i := range all {
		alone.add(all[i : i+1])
		if i+1 == len(all) || all[i+1].times[0] > lastTime(all[first:i+1]) {
			grouped.add(all[first : i+1])
			first = i + 1
		}
	}
	for _, r := range []rate{alone, grouped} {
		b.Logf("%.0f hosts, %.0f weeks, %.1f series at a time; a week: %.2f incidents, %.2f unlabelled, %.2f mails",
			r.hosts, r.weeks, r.seriesWeeks/r.weeks, r.incidents/r.weeks, r.unlabelled/r.weeks, r.mails/r.weeks)
	}
}

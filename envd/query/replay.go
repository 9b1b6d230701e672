package query

import (
	"cmp"
	"errors"
	"io"
	"iter"
	"slices"
	"time"

	"homeostat/datasets"
	"homeostat/envd/internal/incident"
	"homeostat/envd/internal/pipeline"
	"homeostat/graph"
	"homeostat/internal/exchange/evidence"
	"homeostat/internal/series"
	"homeostat/learn"
)

// Replay judges history that came from a file, with new models. It touches no state.
type Replay struct{ Settings learn.Settings }

// errStop ends a replay whose reader wants no more.
var errStop = errors.New("stopped")

// run yields the rounds of some series, and the pipeline that judges them.
func (r Replay) run(settings pipeline.Settings, all ...series.History) iter.Seq2[*pipeline.Pipeline, *pipeline.Round] {
	return func(yield func(*pipeline.Pipeline, *pipeline.Round) bool) {
		settings.Rules = func(series.Observable) pipeline.Rules { return pipeline.Rules{Learning: r.Settings} }
		settings.Incidents = incident.DefaultPolicy(cmp.Or(r.Settings.Zone, time.UTC))
		replay := pipeline.NewReplay(pipeline.New(settings), time.Minute)
		replay.Visit = func(round *pipeline.Round) error {
			if !yield(replay.Pipeline, round) {
				return errStop
			}
			return nil
		}
		_ = replay.Run(all...) // Only Visit can fail.
	}
}

// Host judges the series together, as one host. It ranks that many causes in each round.
func (r Replay) Host(all []series.History, causes int) iter.Seq[datasets.HostVerdict] {
	return func(yield func(datasets.HostVerdict) bool) {
		for p, round := range r.run(pipeline.Settings{}, all...) {
			h := datasets.HostVerdict{Time: round.Time, Level: round.Verdict.Level, Score: round.Verdict.Score}
			h.Alert = slices.ContainsFunc(round.Updates, incident.Update.IsNews)
			if round.Verdict.Level != learn.Learning && causes > 0 {
				for _, c := range p.Causes(causes) {
					h.Causes = append(h.Causes, c.Name)
				}
			}
			if !yield(h) {
				return
			}
		}
	}
}

// Incidents lists those of the series as one host, oldest first.
func (r Replay) Incidents(all []series.History) (incidents []evidence.Incident) {
	for _, round := range r.run(pipeline.Settings{}, all...) {
		for _, u := range round.Updates {
			if i := slices.IndexFunc(incidents, func(known evidence.Incident) bool { return known.ID == u.ID }); i < 0 {
				incidents = append(incidents, u.Incident)
			} else {
				incidents[i] = incidents[i].Updated(u.Incident)
			}
		}
	}
	return incidents
}

// Verdicts yields the time and the verdict of each sample of a series.
func (r Replay) Verdicts(h series.History) iter.Seq2[time.Time, learn.Verdict] {
	return func(yield func(time.Time, learn.Verdict) bool) {
		for _, round := range r.run(pipeline.Settings{SeriesOnly: true}, h) {
			if !yield(round.Time, round.Series[0].Verdict) {
				return
			}
		}
	}
}

// Alarm is an alert of one series, and the anomalous samples until its next.
type Alarm struct {
	Series string
	// From and To are the times of the first and the last anomalous sample.
	From, To time.Time
	// Peak is the verdict with the highest score, and Reason explains it.
	Peak   learn.Verdict
	Reason string
}

// Alarms lists those of a series. It also counts the samples that came too early to be judged.
func (r Replay) Alarms(h series.History) (alarms []Alarm, learning int) {
	for _, round := range r.run(pipeline.Settings{SeriesOnly: true}, h) {
		s := round.Series[0]
		if s.Verdict.Level == learn.Learning {
			learning++
		}
		if s.Verdict.Level != learn.Anomalous {
			continue
		}
		if s.Verdict.Alert || len(alarms) == 0 {
			alarms = append(alarms, Alarm{Series: h.Name, From: round.Time})
		}
		last := &alarms[len(alarms)-1]
		if last.To = round.Time; last.From.Equal(last.To) || s.Verdict.Score > last.Peak.Score {
			last.Peak, last.Reason = s.Verdict, s.Explain()
		}
	}
	return alarms, learning
}

// Plot draws the series: one above another, or
// as an overview if they are many.
func (r Replay) Plot(w io.Writer, format graph.Format, source string, all []series.History) error {
	const mostStacked = 6
	var stack []graph.Series
	overview := graph.Overview{Title: source}
	from, to := commonPeriod(all)
	for _, samples := range all {
		s := graph.Series{Name: samples.Name, Source: source, Zone: r.Settings.Zone, From: from, To: to, Points: make([]graph.Point, 0, len(samples.Times))}
		for _, round := range r.run(pipeline.Settings{SeriesOnly: true, Bands: true}, samples) {
			s.Record(round.Time, round.Series[0].Band, round.Series[0].Verdict)
		}
		if len(all) > mostStacked {
			overview.Add(s)
		} else {
			stack = append(stack, s)
		}
	}
	if len(all) > mostStacked {
		return overview.Write(w, format)
	}
	return graph.History(w, format, stack...)
}

// commonPeriod holds every sample, so that series drawn together share their axis of time.
func commonPeriod(all []series.History) (from, to time.Time) {
	var ends []int64
	for _, s := range all {
		if n := len(s.Times); n > 0 {
			ends = append(ends, s.Times[0], s.Times[n-1])
		}
	}
	if len(ends) == 0 {
		return from, to
	}
	return time.UnixMilli(slices.Min(ends)), time.UnixMilli(slices.Max(ends))
}

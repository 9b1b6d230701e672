package datasets

import (
	"cmp"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"homeostat/datasets/internal/score"
	"homeostat/learn"
)

// Evaluation is how the learner did on labelled series. docs/history.md defines the figures.
type Evaluation struct {
	Series      int `json:"series"`
	Samples     int `json:"samples"`
	Events      int `json:"events"`
	Caught      int `json:"caught"`
	FalseAlarms int `json:"false_alarms"`

	EventF1       float64 `json:"event_f1"`
	Recall        float64 `json:"recall"`
	FalsePerWeek  float64 `json:"false_per_week"`
	DelayF1       float64 `json:"delay_f1"`
	AlertsPerWeek float64 `json:"alerts_per_week"`

	Dev2Percent      float64 `json:"dev2_pct"`
	Dev3Percent      float64 `json:"dev3_pct"`
	AnomalousPercent float64 `json:"anomalous_pct"`

	NABStandard float64 `json:"standard"`
	NABLowFP    float64 `json:"low_fp"`
	NABLowFN    float64 `json:"low_fn"`
}

// Evaluate replays each labelled CSV file in a folder, or the series of a NAB checkout, and scores the verdicts.
// A file of several series is judged as one host. Note is told what the reader left out or assumed.
func Evaluate(folder fs.FS, opts ReadOptions, judge Judge, host HostJudge, note func(path, text string)) (Evaluation, error) {
	opts.Zone = cmp.Or(opts.Zone, time.UTC)
	files, err := findLabelled(folder)
	if err != nil {
		return Evaluation{}, err
	}
	var events score.Events
	var delay score.Delay
	var nab score.NAB
	e := Evaluation{Series: len(files)}
	for _, file := range files {
		series, labels, err := file.load(folder, opts, note)
		if err != nil {
			return Evaluation{}, fmt.Errorf("%s: %w", file.path, err)
		}
		var rows []score.Row
		add := func(t time.Time, row score.Row) {
			row.Milli = t.UnixMilli()
			if i, found := slices.BinarySearch(labels.Times, row.Milli); found {
				row.Label = labels.Values[i]
			}
			rows = append(rows, row)
		}
		if len(series) == 1 {
			for t, v := range judge(series[0]) {
				add(t, score.Row{Score: finite(v.Score), Level: v.Level, Alert: v.Alert})
			}
		} else {
			for v := range host(series) {
				add(v.Time, score.Row{Score: finite(v.Score), Level: v.Level, Alert: v.Alert})
			}
		}
		e.Samples += len(rows)
		events.Add(rows)
		delay.Add(rows)
		nab.Add(rows)
	}
	weeks := float64(events.Milli) / float64((7 * day).Milliseconds())
	e.Events, e.Caught, e.FalseAlarms = events.Labelled, events.Caught, events.FalseAlarms
	e.EventF1, e.DelayF1 = score.F1(e.Caught, e.FalseAlarms, e.Events), delay.BestF1()
	e.Recall = score.Ratio(float64(e.Caught), float64(e.Events))
	e.FalsePerWeek, e.AlertsPerWeek = score.Ratio(float64(e.FalseAlarms), weeks), score.Ratio(float64(events.Alerts), weeks)
	e.Dev2Percent, e.Dev3Percent = events.PercentFrom(learn.Dev2), events.PercentFrom(learn.Dev3)
	e.AnomalousPercent = events.PercentFrom(learn.Anomalous)
	e.NABStandard, e.NABLowFP, e.NABLowFN = nab.Score(0.11, 1), nab.Score(0.22, 1), nab.Score(0.11, 2)
	return e, nil
}

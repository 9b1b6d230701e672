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
	Mailed      int `json:"mailed"`
	FalseMails  int `json:"false_mails"`
	// Weeks is the time scored, over all files.
	Weeks float64 `json:"weeks"`

	EventF1       float64 `json:"event_f1"`
	Recall        float64 `json:"recall"`
	FalsePerWeek  float64 `json:"false_per_week"`
	DelayF1       float64 `json:"delay_f1"`
	AlertsPerWeek float64 `json:"alerts_per_week"`

	MailF1            float64 `json:"mail_f1"`
	FalseMailsPerWeek float64 `json:"false_mails_per_week"`
	AveragePrecision  float64 `json:"avg_precision"`
	// FirstCause is the share of the Explained incidents, those whose causes are labelled, with one of them ranked first.
	FirstCause float64 `json:"first_cause"`
	Explained  int     `json:"explained"`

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
	var precision score.Precision
	var causes score.Causes
	e := Evaluation{Series: len(files)}
	for _, file := range files {
		series, labels, err := file.load(folder, opts, note)
		if err != nil {
			return Evaluation{}, fmt.Errorf("%s: %w", file.path, err)
		}
		rows := labels.score(series, judge, host)
		e.Samples += len(rows)
		causes.Add(rows)
		// Scoring starts at the first normal row of a file that says which rows are only for learning.
		if slices.ContainsFunc(rows, unscored) {
			rows = slices.DeleteFunc(rows, unscored)
			first := slices.IndexFunc(rows, func(r score.Row) bool { return r.Label == 0 })
			if first < 0 {
				continue
			}
			rows = rows[first:]
			events.AddAll(rows)
		} else {
			events.Add(rows)
		}
		delay.Add(rows)
		nab.Add(rows)
		precision.Add(rows)
	}
	weeks := float64(events.Milli) / float64((7 * day).Milliseconds())
	e.Events, e.Caught, e.FalseAlarms = events.Labelled, events.Caught, events.FalseAlarms
	e.Mailed, e.FalseMails, e.Weeks = events.Told, events.FalseAlerts, weeks
	e.EventF1, e.DelayF1 = score.F1(e.Caught, e.FalseAlarms, e.Events), delay.BestF1()
	e.Recall = score.Ratio(float64(e.Caught), float64(e.Events))
	e.FalsePerWeek, e.AlertsPerWeek = score.Ratio(float64(e.FalseAlarms), weeks), score.Ratio(float64(events.Alerts), weeks)
	e.MailF1, e.FalseMailsPerWeek = score.F1(events.Told, events.FalseAlerts, e.Events), score.Ratio(float64(events.FalseAlerts), weeks)
	e.AveragePrecision = precision.Mean()
	e.FirstCause, e.Explained = score.Ratio(float64(causes.FirstRight), float64(causes.Known)), causes.Known
	e.Dev2Percent, e.Dev3Percent = events.PercentFrom(learn.Dev2), events.PercentFrom(learn.Dev3)
	e.AnomalousPercent = events.PercentFrom(learn.Anomalous)
	e.NABStandard, e.NABLowFP, e.NABLowFN = nab.Score(0.11, 1), nab.Score(0.22, 1), nab.Score(0.11, 2)
	return e, nil
}

func unscored(r score.Row) bool { return r.Label < 0 }

// score judges the series, and gives a row with its label for each verdict.
func (l labels) score(series []Series, judge Judge, host HostJudge) (rows []score.Row) {
	add := func(t time.Time, row score.Row) {
		row.Milli = t.UnixMilli()
		if i, found := slices.BinarySearch(l.Times, row.Milli); found {
			if row.Label = l.Values[i]; l.causes != nil {
				row.Causes = l.causes[i]
			}
		}
		rows = append(rows, row)
	}
	if len(series) == 1 {
		for t, v := range judge(series[0]) {
			add(t, score.Row{Score: finite(v.Score), Level: v.Level, Alert: v.Alert})
		}
		return rows
	}
	for v := range host(series) {
		row := score.Row{Score: finite(v.Score), Level: v.Level, Alert: v.Alert}
		if len(v.Causes) > 0 {
			row.FirstCause = v.Causes[0]
		}
		add(v.Time, row)
	}
	return rows
}

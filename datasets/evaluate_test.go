package datasets

import (
	"fmt"
	"iter"
	"slices"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/learn"
)

func TestLabelledFolderAndNABLayoutScoreAlike(t *testing.T) {
	at := func(row int) string { return monday.Add(time.Duration(row) * 5 * time.Minute).Format(time.DateTime) }
	plain, withLabels := "timestamp,value\n", "timestamp,value,label\n"
	for row := range 2000 {
		value, label := 100+row%3, 0
		if row/10 == 150 {
			value = 9000
		}
		if row/10 == 150 || row/10 == 120 { // Nothing happens in the second.
			label = 1
		}
		plain += fmt.Sprintf("%s,%d\n", at(row), value)
		withLabels += fmt.Sprintf("%s,%d,%d\n", at(row), value, label)
	}
	evaluate := func(folder fstest.MapFS) Evaluation {
		e, err := Evaluate(folder, ReadOptions{}, judge, nil, func(_, note string) { t.Error(note) })
		require.NoError(t, err)
		return e
	}
	e := evaluate(fstest.MapFS{"a.csv.gz": {Data: []byte(gzipped(withLabels))}, "README": {}})
	require.Equal(t, []int{2, 1, 0}, []int{e.Events, e.Caught, e.FalseAlarms})
	require.InDelta(t, 2.0/3, e.EventF1, 1e-9)
	require.InDelta(t, 50, e.NABStandard, 5)

	windows := fmt.Appendf(nil, `{"set/a.csv": [["%s.000000", %q], [%q, %q]]}`, at(1200), at(1209), at(1500), at(1509))
	require.Equal(t, e, evaluate(fstest.MapFS{nabLabels: {Data: windows}, "data/set/a.csv": {Data: []byte(plain)}}))
	repeated := evaluate(fstest.MapFS{nabLabels: {Data: windows}, "data/set/a.csv": {Data: []byte(plain + at(1990) + ",100\n")}})
	require.Equal(t, 2001, repeated.Samples)
}

func judge(s Series) iter.Seq2[time.Time, learn.Verdict] {
	return func(yield func(time.Time, learn.Verdict) bool) {
		model := learn.New(learn.Settings{})
		for i, milli := range s.Times {
			if t := time.UnixMilli(milli); !yield(t, model.Observe(t, s.Values[i])) {
				return
			}
		}
	}
}

func TestAHostIsScoredOnMailRankingAndCausesFromItsFirstNormalRow(t *testing.T) {
	table := "timestamp,label,causes,web,db\n"
	var verdicts []HostVerdict
	for row := range 100 {
		at := monday.Add(time.Duration(row) * 10 * time.Minute)
		label, causes, v := 0, "", HostVerdict{Time: at, Level: learn.Normal, Causes: []string{"web", "db"}}
		switch {
		case row < 20:
			label, v.Level, v.Score, v.Alert = -1, learn.Anomalous, 9, true
		case row == 30 || row == 31: // Found, and told a row late.
			label, causes, v.Level, v.Score, v.Alert = 1, "w* cache", learn.Anomalous, 3, row == 31
		case row == 50:
			v.Level, v.Score, v.Alert = learn.Anomalous, 2, true
		case row == 70: // Missed, and the cause is second.
			label, causes, v.Score = 1, "db", 0.5
		}
		table += fmt.Sprintf("%d,%d,%s,1,2\n", at.Unix(), label, causes)
		verdicts = append(verdicts, v)
	}
	host := func(series []Series) iter.Seq[HostVerdict] {
		require.Len(t, series, 2)
		return slices.Values(verdicts)
	}
	e, err := Evaluate(fstest.MapFS{"h.csv.gz": {Data: []byte(gzipped(table))}}, ReadOptions{}, nil, host, func(_, note string) { t.Error(note) })
	require.NoError(t, err)
	require.Equal(t, []int{2, 1, 1, 2}, []int{e.Events, e.Caught, e.FalseAlarms, e.Explained})
	require.InDeltaSlice(t, []float64{0.5, 7 * 144 / 79.0, (1 + 1 + 0.75) / 3, 0.5}, []float64{e.MailF1, e.FalseMailsPerWeek, e.AveragePrecision, e.FirstCause}, 1e-9)
}

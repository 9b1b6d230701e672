package datasets

import (
	"fmt"
	"iter"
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

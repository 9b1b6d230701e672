package datasets

import (
	"bufio"
	"encoding/json"
	"io"
	"iter"
	"math"
	"strconv"
	"time"

	"homeostat/learn"
)

// Judge yields the time and the verdict of each sample of a series, as a new model learns it.
type Judge func(Series) iter.Seq2[time.Time, learn.Verdict]

// WriteVerdictsCSV replays one series after another, and writes a row for each sample.
func WriteVerdictsCSV(w io.Writer, series []Series, judge Judge) error {
	out := bufio.NewWriterSize(w, writeBuffer)
	_, _ = out.WriteString("time,series,value,expected,stddev,z,direction,level,score,alert\n") // Flush reports an error.
	for _, s := range series {
		name := textCell(s.Name)
		for t, v := range judge(s) {
			row := appendTime(out.AvailableBuffer(), t.UnixMilli())
			row = append(append(row, ','), name...)
			for _, number := range [...]float64{v.Value, v.Expected, v.Stddev, v.Z} {
				row = appendExact(append(row, ','), finite(number))
			}
			row = append(append(row, ','), v.Direction.String()...)
			row = append(append(row, ','), v.Level.String()...)
			row = appendExact(append(row, ','), finite(v.Score))
			alert := ",0\n"
			if v.Alert {
				alert = ",1\n"
			}
			if _, err := out.Write(append(row, alert...)); err != nil {
				return err
			}
		}
	}
	return out.Flush()
}

// WriteVerdictsJSON is WriteVerdictsCSV as a JSON array, with an object a line.
func WriteVerdictsJSON(w io.Writer, series []Series, judge Judge) error {
	out := bufio.NewWriterSize(w, writeBuffer)
	_ = out.WriteByte('[') // Flush reports an error.
	separator := "\n"
	for _, s := range series {
		name, err := json.Marshal(s.Name)
		if err != nil {
			return err
		}
		for t, v := range judge(s) {
			row := append(append(out.AvailableBuffer(), separator...), `{"time":"`...)
			row = append(append(appendTime(row, t.UnixMilli()), `","series":`...), name...)
			row = appendExact(append(row, `,"value":`...), v.Value)
			row = appendExact(append(row, `,"expected":`...), finite(v.Expected))
			row = appendExact(append(row, `,"stddev":`...), finite(v.Stddev))
			row = appendExact(append(row, `,"z":`...), finite(v.Z))
			row = append(append(row, `,"direction":"`...), v.Direction.String()...)
			row = append(append(row, `","level":"`...), v.Level.String()...)
			row = appendExact(append(row, `","score":`...), finite(v.Score))
			row = strconv.AppendBool(append(row, `,"alert":`...), v.Alert)
			if _, err := out.Write(append(row, '}')); err != nil {
				return err
			}
			separator = ",\n"
		}
	}
	_, _ = out.WriteString("\n]\n")
	return out.Flush()
}

// finite keeps the output readable when values near the largest float overflow in the learner.
func finite(x float64) float64 {
	if math.IsNaN(x) {
		return 0
	}
	return min(max(x, -math.MaxFloat64), math.MaxFloat64)
}

package datasets

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"math"
	"strconv"
	"strings"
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

// HostVerdict is the verdict on all of a file's series at one moment.
type HostVerdict struct {
	Time  time.Time
	Level learn.Level
	Score float64
	// Alert is true where the default settings would send word of new trouble.
	Alert bool
	// Causes name series, the likeliest cause first. They are given from the end of learning on, trouble or not.
	Causes []string
}

// HostJudge yields the verdicts on some series as one host.
type HostJudge func([]Series) iter.Seq[HostVerdict]

// WriteHostVerdicts writes a row for each, as CSV, or as a JSON array with an object a line.
func WriteHostVerdicts(w io.Writer, asJSON bool, verdicts iter.Seq[HostVerdict]) error {
	out := bufio.NewWriterSize(w, writeBuffer)
	before, between, after := "time,level,score,alert,causes", "\n", "\n"
	if asJSON {
		before, between, after = "[", ",\n", "\n]\n"
	}
	_, _ = out.WriteString(before) // Flush reports an error.
	separator := "\n"
	for v := range verdicts {
		when, score := appendTime(nil, v.Time.UnixMilli()), appendExact(nil, finite(v.Score))
		var err error
		if asJSON {
			causes, _ := json.Marshal(append([]string{}, v.Causes...)) // Strings always encode.
			_, err = fmt.Fprintf(out, `%s{"time":"%s","level":"%s","score":%s,"alert":%t,"causes":%s}`, separator, when, v.Level, score, v.Alert, causes)
		} else {
			_, err = fmt.Fprintf(out, "%s%s,%s,%s,%d,%s", separator, when, v.Level, score, map[bool]int{true: 1}[v.Alert], textCell(strings.Join(v.Causes, " ")))
		}
		if separator = between; err != nil {
			return err
		}
	}
	_, _ = out.WriteString(after)
	return out.Flush()
}

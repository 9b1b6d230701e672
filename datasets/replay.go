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

// replay gives each sample's time and verdict as a new model learns the series.
func replay(s Series, settings learn.Settings) iter.Seq2[time.Time, learn.Verdict] {
	return replayWith(learn.New(settings), s)
}

func replayWith(model *learn.Model, s Series) iter.Seq2[time.Time, learn.Verdict] {
	return func(yield func(time.Time, learn.Verdict) bool) {
		for i, milli := range s.Times {
			t := time.UnixMilli(milli)
			if !yield(t, model.Observe(t, s.Values[i])) {
				return
			}
		}
	}
}

// Episode is an incident that the learner found: an alert, and the anomalous samples until the next one.
type Episode struct {
	// From and To are the times of the first and the last anomalous sample.
	From, To time.Time
	// Peak is the verdict with the highest score, and Reason explains it.
	Peak   learn.Verdict
	Reason string
}

// Episodes replays a series and lists its incidents. It also counts the samples that came too early to be judged.
func Episodes(s Series, settings learn.Settings) (episodes []Episode, learning int) {
	model := learn.New(settings)
	for t, v := range replayWith(model, s) {
		if v.Level == learn.Learning {
			learning++
		}
		if v.Level != learn.Anomalous {
			continue
		}
		if v.Alert || len(episodes) == 0 {
			episodes = append(episodes, Episode{From: t})
		}
		last := &episodes[len(episodes)-1]
		if last.To = t; last.From.Equal(t) || v.Score > last.Peak.Score {
			last.Peak, last.Reason = v, model.Explain(t, v)
		}
	}
	return episodes, learning
}

// WriteVerdictsCSV replays one series after another, and writes a row for each sample.
func WriteVerdictsCSV(w io.Writer, series []Series, settings learn.Settings) error {
	out := bufio.NewWriterSize(w, writeBuffer)
	_, _ = out.WriteString("time,series,value,expected,stddev,z,direction,level,score,alert\n") // Flush reports an error.
	for _, s := range series {
		name := textCell(s.Name)
		for t, v := range replay(s, settings) {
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
func WriteVerdictsJSON(w io.Writer, series []Series, settings learn.Settings) error {
	out := bufio.NewWriterSize(w, writeBuffer)
	_ = out.WriteByte('[') // Flush reports an error.
	separator := "\n"
	for _, s := range series {
		name, err := json.Marshal(s.Name)
		if err != nil {
			return err
		}
		for t, v := range replay(s, settings) {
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

package feed

import (
	"encoding/json"
	"math"
	"strconv"
	"time"
)

// outgoing is a document that encodes its own observables. A host has thousands, written after every sample,
// and encoding/json takes longer over them than the learner does. A test holds the two encodings equal.
type outgoing struct {
	document
	// Hidden keeps the document's observables from encoding/json.
	Hidden struct{} `json:"observables,omitzero"`
	buffer *[]byte
}

// AppendMembers is for statefile.Marshal.
func (o outgoing) AppendMembers(object []byte) []byte {
	e := encoder{data: append(append((*o.buffer)[:0], object...), `,"observables":[`...)}
	for i := range o.Observables {
		e.observable(&o.Observables[i])
	}
	e.close(']')
	*o.buffer = e.data
	return e.data[:len(e.data)-1]
}

// encoder writes a comma after each value. A key comes with its quotes and colon.
type encoder struct {
	data []byte
	// stamps are the latest two times, since nearly all observables are watched over the same stretch.
	stamps [2]stamp
}

type stamp struct {
	time time.Time
	text []byte
}

func (e *encoder) observable(o *Observable) {
	e.text(`{"name":`, o.Name)
	e.optional(`"unit":`, string(o.Unit))
	e.optional(`"sensor":`, o.Sensor)
	e.optional(`"kind":`, string(o.Kind))
	e.optional(`"label":`, o.Label)
	e.optional(`"entropy_of":`, o.EntropyOf)
	if o.Harmless.High || o.Harmless.Low {
		e.raw(`"harmless":{`, true)
		e.raw(`"high":true,`, o.Harmless.High)
		e.raw(`"low":true,`, o.Harmless.Low)
		e.close('}')
	}
	e.number(`"value":`, o.Value)
	e.number(`"expected":`, o.Expected)
	e.number(`"stddev":`, o.Stddev)
	e.text(`"level":`, o.Level)
	e.text(`"direction":`, o.Direction)
	score := 0.0
	if !math.IsNaN(o.Score) {
		score = max(-math.MaxFloat64, min(o.Score, math.MaxFloat64))
	}
	e.number(`"score":`, &score)
	e.optional(`"reason":`, o.Reason)
	e.data = append(strconv.AppendInt(append(e.data, `"samples":`...), o.Samples, 10), ',')
	e.number(`"learned_seconds":`, &o.LearnedSeconds)
	if o.TimeLeft != nil {
		e.number(`"time_left_seconds":`, o.TimeLeft)
	}
	e.raw(`"classes":[`, true)
	for _, class := range o.Classes {
		e.text(`{"name":`, class.Name)
		e.time(`"until":`, class.Until)
		e.close('}')
	}
	e.close(']')
	if w := &o.Watch; *w != (Watch{}) {
		e.raw(`"watch":{`, true)
		e.time(`"since":`, w.Since)
		e.time(`"until":`, w.Until)
		e.anomaly(`"anomaly":`, w.Anomaly)
		e.anomaly(`"breach":`, w.Breach)
		e.close('}')
	}
	e.optional(`"incident":`, o.Incident)
	e.close('}')
}

func (e *encoder) raw(text string, wanted bool) {
	if wanted {
		e.data = append(e.data, text...)
	}
}

// close ends an object or an array.
func (e *encoder) close(bracket byte) {
	if e.data[len(e.data)-1] == ',' {
		e.data = e.data[:len(e.data)-1]
	}
	e.data = append(e.data, bracket, ',')
}

// marshal is for what is rare.
func (e *encoder) marshal(key string, value any) {
	if text, err := json.Marshal(value); err == nil { // Only a year beyond 9999 fails.
		e.data = append(append(append(e.data, key...), text...), ',')
	}
}

func (e *encoder) anomaly(key string, a Anomaly) {
	if a != (Anomaly{}) {
		e.marshal(key, a)
	}
}

func (e *encoder) text(key, value string) {
	for i := range len(value) {
		if c := value[i]; c < ' ' || c > '~' || c == '"' || c == '\\' {
			e.marshal(key, value)
			return
		}
	}
	e.data = append(append(append(append(e.data, key...), '"'), value...), '"', ',')
}

func (e *encoder) optional(key, value string) {
	if value != "" {
		e.text(key, value)
	}
}

// number writes null for what is unknown or not finite.
func (e *encoder) number(key string, value *float64) {
	switch e.data = append(e.data, key...); {
	case value == nil || !finite(*value):
		e.data = append(e.data, "null"...)
	case math.Abs(*value) < 1e15 && *value == math.Trunc(*value):
		e.data = strconv.AppendInt(e.data, int64(*value), 10)
	case math.Abs(*value) < 1e15 && math.Abs(*value) > 1e-6:
		e.data = strconv.AppendFloat(e.data, *value, 'f', -1, 64)
	default:
		e.data = strconv.AppendFloat(e.data, *value, 'e', -1, 64)
	}
	e.data = append(e.data, ',')
}

func finite(value float64) bool { return !math.IsNaN(value) && !math.IsInf(value, 0) }

// time leaves out the zero time.
func (e *encoder) time(key string, t time.Time) {
	if t.IsZero() {
		return
	}
	if !e.stamps[0].time.Equal(t) {
		if e.stamps[0], e.stamps[1] = e.stamps[1], e.stamps[0]; !e.stamps[0].time.Equal(t) {
			e.stamps[0] = stamp{t, t.AppendFormat(e.stamps[0].text[:0], `"`+time.RFC3339Nano+`",`)}
		}
	}
	e.data = append(append(e.data, key...), e.stamps[0].text...)
}

// Package diagnostics holds what the daemon has to say about itself, and logs each change of it.
package diagnostics

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"homeostat/internal/exchange/feed"
	"homeostat/internal/series"
)

// recoverySamples must succeed in a row before a sensor is logged as working, so that one
// that comes and goes does not fill the log.
const recoverySamples = 10

// Board has one diagnostic for each source. It belongs to the sampling loop.
// A fault is logged when it starts and when it ends, and not in between.
type Board struct {
	logf      func(format string, args ...any)
	publicLog bool
	current   map[string]feed.Diagnostic
	// fromSensors is apart, since a user's measure may be called "history" or "clock".
	fromSensors map[string]feed.Diagnostic
	// doubts count the good samples that each sensor must still give.
	doubts map[string]int
}

// New returns an empty board. A log that is public gets no details.
func New(logf func(format string, args ...any), publicLog bool) *Board {
	return &Board{logf: logf, publicLog: publicLog, current: map[string]feed.Diagnostic{}}
}

// Logf writes a line to the log alone.
func (b *Board) Logf(format string, args ...any) { b.logf(format, args...) }

// RemarkIf is Remark while a condition holds.
func (b *Board) RemarkIf(holds bool, source, text string) {
	if !holds {
		text = ""
	}
	b.Remark(source, text)
}

// Fault records the consequence of err, or with a nil err that the source works.
func (b *Board) Fault(source, consequence string, err error) {
	d := about(source, consequence, err)
	d.Failing = err != nil
	b.set(d)
}

// Warn is Fault for trouble with which the daemon still does its job.
func (b *Board) Warn(source, consequence string, err error) {
	b.set(about(source, consequence, err))
}

// Remark records something that is not a fault, in words that anyone may read. An empty text withdraws it.
func (b *Board) Remark(source, text string) { b.set(feed.Diagnostic{Source: source, Text: text}) }

// about keeps the error as the private detail, since it may quote a file or a server.
func about(source, consequence string, err error) feed.Diagnostic {
	if err == nil {
		return feed.Diagnostic{Source: source}
	}
	return feed.Diagnostic{Source: source, Text: consequence, Detail: strings.ReplaceAll(err.Error(), "\n", "; ")}
}

func (b *Board) log(prefix string, d feed.Diagnostic) {
	if b.publicLog && d.Detail != "" {
		b.logf("%s%s: %s; `sudo envd status` says why", prefix, d.Source, d.Text)
	} else {
		b.logf("%s%s: %s", prefix, d.Source, d)
	}
}

func (b *Board) set(d feed.Diagnostic) {
	old := b.current[d.Source]
	// Each failed reload answers a request of its own, and so is not a repeat.
	if d.Text != "" && (old.Text == "" || d.Source == "settings") {
		b.log("", d)
	} else if old.Failing && d.Text == "" {
		b.logf("%s: working again", d.Source)
	}
	if b.current[d.Source] = d; d.Text == "" {
		delete(b.current, d.Source)
	}
}

// Sensors records how each fared in the latest sample.
func (b *Board) Sensors(health []series.Health) {
	next, doubts := map[string]feed.Diagnostic{}, map[string]int{}
	for _, h := range health {
		failing, doubt := h.Problem != "", b.doubts[h.Sensor]
		d := feed.Diagnostic{Source: h.Sensor, Text: cmp.Or(h.Problem, h.Note), Detail: h.Detail, Failing: failing}
		switch {
		case failing && doubt == 0:
			b.log("sensor ", d)
		case !failing && doubt == 1:
			b.logf("sensor %s: working again", h.Sensor)
		}
		if failing {
			doubts[h.Sensor] = recoverySamples
		} else if doubt > 1 {
			doubts[h.Sensor] = doubt - 1
		}
		if d.Text != "" {
			next[h.Sensor] = d
		}
	}
	b.fromSensors, b.doubts = next, doubts
}

// List returns all that stands, in order of source.
func (b *Board) List() []feed.Diagnostic {
	list := slices.AppendSeq(slices.Collect(maps.Values(b.current)), maps.Values(b.fromSensors))
	slices.SortFunc(list, func(a, b feed.Diagnostic) int { return strings.Compare(a.Source, b.Source) })
	return list
}

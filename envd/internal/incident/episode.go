// Package incident decides when trouble starts and ends. A Track follows one series through its episodes,
// and the Tracker joins the episodes of a host into incidents. Both are pure: time and findings come in.
package incident

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"homeostat/internal/exchange/evidence"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/series"
	"homeostat/internal/text/plaintext"
	"homeostat/internal/units"
	"homeostat/learn"
)

// bridgedSamples is the longest calm, in samples, that does not split a serious episode.
const bridgedSamples = 5

// Finding is a series' latest reading, and what was made of it.
type Finding struct {
	series.Reading
	// Verdict is zero unless the reading is Known.
	Verdict learn.Verdict
	// Explain gives the verdict in words. It is slow, so it is called only where the words are kept.
	Explain func() string
	// Learned is how much history the model has seen.
	Learned time.Duration
	// Ignored are the harmless directions, as the user's settings leave them.
	Ignored series.Directions
	// PastLimit is the side of the fixed Limit on which the value lies, or zero if it is within its limits.
	PastLimit learn.Direction
	Limit     float64
	// MinorLimit makes passing it a warning.
	MinorLimit bool
	// Cause is its place in the host's anomaly. It is zero unless the host is anomalous, and the series has a part in that.
	Cause learn.Cause
	// Accepted is true in the round in which the user has made its level normal.
	Accepted bool
	// Soon is true if it is forecast to run out in TimeLeft.
	Soon     bool
	TimeLeft time.Duration
	// EntropyBand is that of the traffic, if there was enough to have one.
	EntropyBand string
	// Behind is the reading whose Sources explain this one. It may be nil.
	Behind *series.Reading

	Track
	// facts is kept here so that no sample allocates it.
	facts feed.Facts
	// calm has the classes that it has at a level when nothing else applies.
	calm struct {
		level   string
		classes []feed.Class
	}
}

func (f *Finding) harmless() bool { return f.Ignored.Has(f.Verdict.Direction.String()) }

// strange reports whether the reading is trouble by itself, or together with others.
func (f *Finding) strange() bool {
	return f.Verdict.Level == learn.Anomalous && !f.harmless() || f.Cause.Name != "" && f.Verdict.Level > learn.Normal
}

// Track is all that is remembered of one series' trouble. Its classes and its Watch are views of it.
type Track struct {
	// Episode is the latest, until it is too old to resume. It may be nil.
	Episode *Episode
	Watch   feed.Watch
	holds   holds
}

// Episode is a time in which one series was at dev2 or beyond, past a limit, or about to run out.
type Episode struct {
	evidence.Episode
	// Series is the identity of its observable.
	Series series.Observable
	// Revision rises whenever more than its length changes.
	Revision int
	// Departure is the latest sample's distance from what was expected.
	Departure float64
}

// Resume takes over what an earlier daemon published.
func (t *Track) Resume(published feed.Observable) {
	t.Watch, t.holds = published.Watch, resumeHolds(published.Classes)
}

// Release ends the holds at once.
func (t *Track) Release() { t.holds = holds{} }

// Idle reports whether nothing is held and no episode can resume.
func (t *Track) Idle() bool { return t.Episode == nil && !t.Holding() }

// Holding reports whether any class is held.
func (t *Track) Holding() bool { return t.holds.count > 0 }

// Holds reports whether the class with this suffix is held.
func (t *Track) Holds(suffix string) bool { return t.holds.has(suffix) }

// Age lets go of what has run out by now, and returns the episode if that is one. Call it before Note.
func (t *Track) Age(now time.Time, interval time.Duration) (closed *Episode) {
	t.holds.expire(now)
	if e := t.Episode; e != nil && now.Sub(e.Last).Abs() > max(feed.Hold, bridgedSamples*interval) {
		e.end(e.Last.Add(interval))
		closed, t.Episode = e, nil
	}
	return closed
}

// Note takes in the verdict on a known reading, and returns the episode that a new one has replaced, if any.
// While the host is settling after a boot, it counts as unwatched.
func (f *Finding) Note(now time.Time, interval time.Duration, settling bool) (closed *Episode) {
	v := &f.Verdict
	if v.Level != learn.Learning && !settling {
		f.Watch.Note(now, interval, v.Level.String(), v.Direction.String())
	}
	f.Watch.NoteLimit(now, f.PastLimit.String())
	f.holds.note(now, f)

	e := f.Episode
	switch {
	case v.Level < learn.Dev2 && f.PastLimit == 0 && !f.Soon:
		if e != nil && v.Level != learn.Learning {
			e.end(earliest(now, e.Last.Add(2*interval)))
		}
		return nil
	case e != nil && e.continuedBy(f, now, interval):
	default:
		if e != nil {
			e.end(earliest(now, e.Last.Add(interval)))
		}
		closed, f.Episode = e, &Episode{Episode: evidence.Episode{
			ID: evidence.NewID(f.Name, now), Observable: f.Name, Unit: f.Unit, Start: now, Direction: f.side(),
		}}
	}
	f.Episode.absorb(f, now)
	return closed
}

// side is the direction of the trouble. A limit has the last word, and then a forecast.
func (f *Finding) side() string {
	if f.PastLimit != 0 {
		return f.PastLimit.String()
	}
	return cmp.Or(f.runsOut(), f.Verdict.Direction.String())
}

// runsOut is the direction in which it soon will, or nothing.
func (f *Finding) runsOut() string {
	if !f.Soon {
		return ""
	}
	return f.RunsOut.Direction
}

// continuedBy joins noise for as long as its class is held, so that it makes few episodes. Anything
// serious is split by a calm, or by a pause after which the traffic is of another kind.
func (e *Episode) continuedBy(f *Finding, now time.Time, interval time.Duration) bool {
	gap, serious := now.Sub(e.Last), f.PastLimit != 0 || f.Soon || f.Verdict.Level == learn.Anomalous
	switch {
	case f.side() != e.Direction || gap < 0:
		return false
	case e.End.IsZero() || !e.Serious() && !serious:
		return true
	case e.Traffic != nil && f.Behind != nil && e.Traffic.Band != EntropyBand(f.Behind.Sources):
		return false
	default:
		return e.Serious() && gap <= (bridgedSamples+1)*interval
	}
}

func (e *Episode) absorb(f *Finding, now time.Time) {
	v, first := &f.Verdict, e.Last.IsZero()
	sample := evidence.Episode{Level: v.Level.String(), Limit: f.PastLimit != 0, Soon: f.Soon}
	further := first || e.Direction == feed.Low && f.Value < e.Peak.Value || e.Direction != feed.Low && f.Value > e.Peak.Value
	graver := sample.Gravity() > e.Gravity()
	if graver || further && sample.Gravity() == e.Gravity() {
		e.Reason, e.Harmless = f.Reason(), !sample.Limit && !f.Soon && f.harmless()
	}
	if e.Departure = math.Abs(f.Value - v.Expected); further {
		if e.Peak, e.Traffic = (evidence.Sample{Time: now, Value: f.Value}), Traffic(now, f.Behind); v.Level != learn.Learning {
			e.Peak.Expected, e.Peak.Stddev = new(finite(v.Expected)), new(finite(v.Stddev))
		}
	}
	ladder := [...]string{feed.Normal, feed.Dev1, feed.Dev2, feed.Dev3, feed.Anomalous}
	higher := first || slices.Index(ladder[:], sample.Level) > slices.Index(ladder[:], e.Level)
	if higher {
		e.Level = sample.Level
	}
	if e.addDetails(f.Details) || further || graver || higher || !e.End.IsZero() {
		e.Revision++
	}
	if f.Subject.Kind == series.Service {
		e.Service = f.Subject.Name
	}
	e.Series, e.Last, e.End = f.Observable, now, time.Time{}
	e.Limit, e.Soon, e.Score = e.Limit || sample.Limit, e.Soon || f.Soon, max(e.Score, finite(v.Score))
}

// addDetails keeps the latest distinct lines, and reports whether any is new.
func (e *Episode) addDetails(lines []string) (added bool) {
	for _, line := range lines[max(0, len(lines)-series.MaxDetails):] {
		if len(line) > series.MaxDetailBytes {
			line = strings.ToValidUTF8(line[:series.MaxDetailBytes], "") + "…"
		}
		if line = plaintext.Safe(line); !slices.Contains(e.Details, line) {
			// Copies of the episode share the old list, so it is never changed in place.
			e.Details, added = slices.Concat(e.Details[max(0, len(e.Details)+1-series.MaxDetails):], []string{line}), true
		}
	}
	return added
}

// Reason says in a sentence what is wrong with the reading, or nothing if it is unremarkable.
func (f *Finding) Reason() string {
	switch {
	case f.PastLimit == learn.Low:
		return units.Format(f.Value, f.Unit) + " is under the limit of " + units.Format(f.Limit, f.Unit)
	case f.PastLimit == learn.High:
		return units.Format(f.Value, f.Unit) + " is over the limit of " + units.Format(f.Limit, f.Unit)
	case f.Soon:
		return "at this rate it runs out in " + evidence.Roughly(f.TimeLeft)
	case f.Verdict.Level >= learn.Dev2 || f.Verdict.Micro:
		return f.Explain()
	}
	return ""
}

func (e *Episode) end(at time.Time) {
	if e.End.IsZero() {
		if e.End, e.Revision = at, e.Revision+1; at.Before(e.Last) {
			e.End = e.Last
		}
	}
}

// Traffic returns who was behind a reading, or nil if it is nil or has no sources.
func Traffic(at time.Time, r *series.Reading) *evidence.Traffic {
	if r == nil || r.Sources == nil {
		return nil
	}
	s := r.Sources
	t := &evidence.Traffic{Time: at, Of: r.Name, Events: float64(s.Events), Distinct: float64(s.Distinct), Entropy: finite(s.Entropy), Band: EntropyBand(s)}
	for _, a := range s.Addresses {
		t.Addresses = append(t.Addresses, evidence.Share{Name: a.Key.String(), Value: float64(a.Count)})
	}
	for _, p := range s.Ports {
		t.Ports = append(t.Ports, evidence.Share{Name: strconv.Itoa(int(p.Key)), Value: float64(p.Count)})
	}
	return t
}

// EntropyBand returns the band of a sample's sources, or nothing if there were too few events.
func EntropyBand(s *series.Sources) string {
	if !s.HasEntropy() {
		return ""
	}
	return feed.EntropyBand(s.Entropy)
}

// finite returns a number that JSON can hold.
func finite(value float64) float64 {
	if math.IsNaN(value) {
		return 0
	}
	return max(-math.MaxFloat64, min(value, math.MaxFloat64))
}

func earliest(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

// Package incidents turns verdicts into incidents, gathers their evidence, and keeps both on disk.
package incidents

import (
	"context"
	"slices"
	"time"

	"homeostat/internal/evidence"
	"homeostat/internal/feed"
	"homeostat/sensors"
)

const (
	// bridgedSamples is the longest calm, in samples, that does not split a serious incident.
	bridgedSamples = 5
	// progressEvery is how often an incident is saved when only its length has changed.
	progressEvery = time.Minute
)

// Finding is the verdict on one observable in one sample.
type Finding struct {
	*feed.Observable
	// LimitSide is the direction of the limit that the value has passed, or empty.
	LimitSide                 string
	HarmlessHigh, HarmlessLow bool
	// Sources are those of the observable SourcesOf, which may be another. They may be nil.
	Sources   *sensors.Sources
	SourcesOf string
}

// odd reports whether the sample belongs in an incident.
func (f Finding) odd() bool {
	return f.LimitSide != "" || f.Level == feed.Dev2 || f.Level == feed.Dev3 || f.Level == feed.Anomalous
}

// incident is one that starts with this finding.
func (f Finding) incident(now time.Time) evidence.Incident {
	i := evidence.Incident{
		ID: evidence.NewID(f.Name, now), Observable: f.Name, Unit: f.Unit, Start: now, Last: now,
		Direction: f.Direction, Level: f.Level, Score: finite(f.Score), Reason: f.Reason,
		Peak:    evidence.Sample{Time: now, Value: *f.Value},
		Traffic: traffic(now, f.SourcesOf, f.Sources),
	}
	if f.Expected != nil && f.Stddev != nil {
		i.Peak.Expected, i.Peak.Stddev = new(finite(*f.Expected)), new(finite(*f.Stddev))
	}
	if f.LimitSide != "" {
		i.Limit, i.Direction = true, f.LimitSide
	} else {
		i.Harmless = f.Direction == feed.High && f.HarmlessHigh || f.Direction == feed.Low && f.HarmlessLow
	}
	return i
}

// record is an observable's latest incident.
type record struct {
	evidence.Incident
	// departure is the latest sample's, and looked that of the sample whose processes are kept.
	departure, looked float64
	// saved is what Last was when the incident was last given to the shelf.
	saved time.Time
}

// Recorder follows every observable. It belongs to one goroutine, and only looks run beside that.
type Recorder struct {
	shelf  shelf
	looker looker
	latest map[string]*record
	peaks  map[string]*peaks
}

// Open resumes the incidents in a folder. room says whether the disk has any to spare. Files that
// cannot be read are reported through damaged, and removed in their turn.
func Open(folder evidence.Folder, room func() error, inspector Inspector, damaged func(error)) *Recorder {
	ctx, cancel := context.WithCancel(context.Background())
	r := &Recorder{
		shelf:  shelf{folder: folder, room: room, unsaved: map[string]*evidence.Incident{}},
		looker: looker{inspector: inspector, ctx: ctx, cancel: cancel, slight: slightAllowance, serious: seriousAllowance},
		latest: map[string]*record{}, peaks: map[string]*peaks{},
	}
	r.shelf.load(damaged, func(i evidence.Incident) {
		if earlier := r.latest[i.Observable]; earlier != nil && earlier.End.IsZero() {
			r.end(earlier, earlier.Last)
		}
		rec := &record{Incident: i, saved: i.Last}
		if r.latest[i.Observable] = rec; i.Processes != nil {
			rec.looked = i.Peak.Departure()
		}
		if i.Looking {
			rec.Looking, rec.Missing = false, interrupted
			r.save(rec)
		}
	})
	return r
}

// Observe takes the findings of one sample. An observable may be left out, as if it were unknown.
// While the host is settling after a boot, it is not taken to be normal.
func (r *Recorder) Observe(now time.Time, interval time.Duration, settling bool, findings []Finding) {
	var odd []*record
	calm, watched := !settling, false
	for _, f := range findings {
		r.notePeak(now, f)
		explained := r.looker.inspector.Explains(f.Name)
		watched = watched || explained
		if f.odd() {
			rec := r.extend(f.incident(now), interval)
			if explained {
				odd, calm = append(odd, rec), calm && rec.Limit && f.Level != feed.Anomalous
			}
		} else if rec := r.latest[f.Name]; rec != nil && rec.End.IsZero() && f.Level != feed.Learning {
			r.end(rec, earliest(now, rec.Last.Add(2*interval)))
		}
	}
	for name, rec := range r.latest {
		if now.Sub(rec.Last).Abs() > max(feed.Hold, bridgedSamples*interval) {
			r.end(rec, rec.Last.Add(interval))
			delete(r.latest, name)
		} else if rec.Level == feed.Anomalous && r.looker.inspector.Explains(name) {
			calm = false
		}
	}
	r.forgetPeaks(now)
	for _, rec := range r.looker.consider(now, interval, odd, calm && watched) {
		r.save(rec)
	}
}

// extend adds a sample, given as an incident of its own, to the observable's latest or starts a new one.
func (r *Recorder) extend(sample evidence.Incident, interval time.Duration) *record {
	rec := r.latest[sample.Observable]
	if rec != nil && rec.continuedBy(&sample, interval) {
		if rec.absorb(&sample) || sample.Last.Sub(rec.saved).Abs() >= progressEvery {
			r.save(rec)
		}
	} else {
		if rec != nil {
			r.end(rec, earliest(sample.Start, rec.Last.Add(interval)))
		}
		rec = &record{Incident: sample}
		r.latest[sample.Observable] = rec
		r.save(rec)
	}
	rec.departure = sample.Peak.Departure()
	return rec
}

// continuedBy joins noise for as long as its class is held, so that it makes few records. Anything
// serious is split by a calm, or by a pause after which the traffic is of another kind.
func (rec *record) continuedBy(sample *evidence.Incident, interval time.Duration) bool {
	gap := sample.Start.Sub(rec.Last)
	switch {
	case sample.Direction != rec.Direction || gap < 0:
		return false
	case rec.End.IsZero() || !rec.Serious() && !sample.Serious():
		return gap <= max(feed.Hold, bridgedSamples*interval)
	case rec.Traffic != nil && sample.Traffic != nil && rec.Traffic.Band != sample.Traffic.Band:
		return false
	default:
		return rec.Serious() && gap <= (bridgedSamples+1)*interval
	}
}

// absorb reports whether more than the incident's length has changed.
func (rec *record) absorb(sample *evidence.Incident) (changed bool) {
	further := sample.Peak.Value > rec.Peak.Value
	if rec.Direction == feed.Low {
		further = sample.Peak.Value < rec.Peak.Value
	}
	graver := sample.Gravity() > rec.Gravity()
	if graver || further && sample.Gravity() == rec.Gravity() {
		rec.Reason, rec.Harmless = sample.Reason, sample.Harmless
	}
	if further {
		rec.Peak, rec.Traffic = sample.Peak, sample.Traffic
	}
	ladder := []string{feed.Normal, feed.Dev1, feed.Dev2, feed.Dev3, feed.Anomalous}
	higher := slices.Index(ladder, sample.Level) > slices.Index(ladder, rec.Level)
	if higher {
		rec.Level = sample.Level
	}
	changed = further || graver || higher || !rec.End.IsZero()
	rec.Last, rec.End = sample.Last, time.Time{}
	rec.Limit, rec.Score = rec.Limit || sample.Limit, max(rec.Score, sample.Score)
	return changed
}

func (r *Recorder) end(rec *record, at time.Time) {
	if rec.End.IsZero() {
		if rec.End = at; at.Before(rec.Last) {
			rec.End = rec.Last
		}
		r.save(rec)
	}
}

func (r *Recorder) save(rec *record) {
	rec.saved = rec.Last
	r.shelf.put(&rec.Incident)
}

// Looked is ready when a look has ended, and Flush has something to save.
func (r *Recorder) Looked() <-chan struct{} { return r.looker.done }

// Flush saves what has changed. What it cannot save waits for the next call.
func (r *Recorder) Flush() error {
	for _, rec := range r.looker.collect() {
		r.save(rec)
	}
	return r.shelf.flush()
}

// Close cuts short any look, and saves how far each incident has got.
func (r *Recorder) Close() error {
	r.looker.stop()
	for _, rec := range r.latest {
		if !rec.saved.Equal(rec.Last) {
			r.save(rec)
		}
	}
	return r.Flush()
}

func earliest(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

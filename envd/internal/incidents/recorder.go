// Package incidents turns verdicts into incidents, gathers their evidence, and keeps both on disk.
package incidents

import (
	"context"
	"time"

	"homeostat/internal/evidence"
	"homeostat/internal/feed"
)

const (
	// bridgedSamples is the longest calm, in samples, that does not split a serious incident.
	bridgedSamples = 5
	// progressEvery is how often an incident is saved when only its length has changed.
	progressEvery = time.Minute
)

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

// Package recorder gathers the evidence for episodes, and keeps them and their incidents on disk.
package recorder

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"homeostat/envd/internal/incident"
	"homeostat/envd/internal/pipeline"
	"homeostat/internal/exchange/evidence"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/exchange/repairs"
	"homeostat/internal/series"
	"homeostat/internal/state/statefile"
	"homeostat/learn"
	"homeostat/sensors"
)

// progressEvery is how often a record is saved when only its length has changed.
const progressEvery = time.Minute

// Recorder consumes rounds. It belongs to the sampling loop, but for Episode and PeakTraffic. Looks run beside that.
type Recorder struct {
	looker looker
	// records are the episodes of the latest round, and open the host's incidents as last saved, by ID.
	records map[string]*record
	open    map[string]*evidence.Incident

	mutex     sync.Mutex
	episodes  shelf[evidence.Episode]
	incidents shelf[evidence.Incident]
	peaks     map[string]*peaks
	// troubled are the series of the latest round whose suspects belong in present.
	troubled []trouble
	present  statefile.File[evidence.Present]
	// actions are the agent's, as last noted.
	actions  []notedAction
	regulars regulars
	// flushed is closed and replaced at each Flush.
	flushed chan struct{}
}

// record is an episode with what has been done about it.
type record struct {
	*incident.Episode
	// looked is the departure of the sample whose processes are kept.
	looked float64
	// latest is the newest look since it was last calm, or nil.
	latest *evidence.Processes
	// savedLast and savedRevision are the episode's when it was last given to the shelf.
	savedLast     time.Time
	savedRevision int
}

// Open reads what the daemon's folder holds, and returns the latest episode of each observable. room says whether
// the disk has any to spare. Files that cannot be read are reported through damaged, and removed in their turn.
func Open(daemonDir string, room func() error, inspector Inspector, damaged func(error)) (*Recorder, []evidence.Episode) {
	ctx, cancel := context.WithCancel(context.Background())
	r := &Recorder{
		looker:  looker{inspector: inspector, ctx: ctx, cancel: cancel, slight: slightAllowance, serious: seriousAllowance},
		records: map[string]*record{}, open: map[string]*evidence.Incident{}, peaks: map[string]*peaks{}, regulars: regulars{}, flushed: make(chan struct{}),
		present: evidence.PresentFile(daemonDir),
		episodes: shelf[evidence.Episode]{folder: evidence.Episodes(daemonDir), room: room, sort: func(e evidence.Episode) entry {
			return entry{e.ID, e.Observable, e.Serious(), e.End.IsZero()}
		}},
		incidents: shelf[evidence.Incident]{folder: evidence.Incidents(daemonDir), room: room, sort: func(i evidence.Incident) entry {
			return entry{i.ID, "", true, i.End.IsZero()}
		}},
	}
	latest := map[string]evidence.Episode{}
	r.episodes.load(damaged, func(e evidence.Episode) {
		if earlier, ok := latest[e.Observable]; ok && earlier.End.IsZero() {
			earlier.End = earlier.Last
			r.episodes.put(earlier)
		}
		if e.Looking {
			e.Looking, e.Missing = false, interrupted
			r.episodes.put(e)
		}
		latest[e.Observable] = e
	})
	r.incidents.load(damaged, func(i evidence.Incident) {
		if i.End.IsZero() {
			r.open[i.ID] = &i
		}
	})
	return r, slices.Collect(maps.Values(latest))
}

// Observe takes a round, and the incidents that are open after it.
func (r *Recorder) Observe(round *pipeline.Round, open []incident.Update) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.notePeaks(round)
	var odd []*record
	records := make(map[string]*record, len(round.Episodes))
	for _, e := range round.Episodes {
		rec := r.records[e.ID]
		if rec == nil || rec.Episode != e {
			if rec = (&record{Episode: e, savedLast: e.Last}); e.Processes != nil {
				rec.looked = e.Peak.Departure()
			}
		}
		noteServices(e, round)
		if records[e.ID] = rec; e.Revision != rec.savedRevision || e.Last.Sub(rec.savedLast).Abs() >= progressEvery {
			r.save(rec)
		}
		if e.Last.Equal(round.Time) && e.End.IsZero() && sensors.RankedBy(e.Series) != "" {
			odd = append(odd, rec)
		} else {
			rec.latest = nil
		}
	}
	r.records = records
	r.noteSuspects(round)
	for _, rec := range r.looker.consider(round.Time, round.Interval, odd, calm(round)) {
		r.save(rec)
	}
	r.noteIncidents(slices.Concat(round.Updates, open))
}

// calm reports whether the processes that run now can stand for normal ones. A limit that is merely passed does not count.
func calm(round *pipeline.Round) (calm bool) {
	for _, s := range round.Series {
		if sensors.RankedBy(s.Observable) == "" || s.Subject.Kind.Workload() {
			continue
		}
		if s.Soon && s.Resource == series.Memory || s.Episode != nil && s.Episode.Level == feed.Anomalous || s.Verdict.Level >= learn.Dev2 && s.PastLimit == 0 {
			return false
		}
		calm = calm || s.Known
	}
	return calm && !round.Settling
}

func (r *Recorder) save(rec *record) {
	rec.savedLast, rec.savedRevision = rec.Last, rec.Revision
	r.episodes.put(rec.Episode.Episode)
}

// noteIncidents keeps the whole story of each, though an update lists only what still matters.
func (r *Recorder) noteIncidents(updates []incident.Update) {
	for id, before := range r.open {
		if !slices.ContainsFunc(updates, func(u incident.Update) bool { return u.ID == id }) { // The tracker's state was lost.
			before.End = before.Last
			r.incidents.put(*before)
			delete(r.open, id)
		}
	}
	for _, u := range updates {
		now, before := u.Incident, r.open[u.ID]
		if before != nil {
			if now = before.Updated(now); u.Kind == incident.Reminder && len(now.Concerns) == len(before.Concerns) && now.Summary == before.Summary && now.Last.Sub(before.Last).Abs() < progressEvery {
				continue
			}
		}
		r.incidents.put(now)
		if r.open[u.ID] = &now; !now.End.IsZero() {
			delete(r.open, u.ID)
		}
	}
}

// NoteRepairs gives each episode that is going on the repairs that came shortly before it. It is called
// after every sample, since the agent may tell of a repair late.
func (r *Recorder) NoteRepairs(recent []repairs.Repair) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, rec := range r.records {
		if !rec.End.IsZero() || rec.Last.Sub(rec.Start) > repairs.Shortly {
			continue
		}
		shown, earlier := repairs.Before(recent, rec.Start)
		// The summary forgets, and a reboot empties it. The episode keeps what it has been told.
		if len(shown)+earlier >= len(rec.Repairs)+rec.EarlierRepairs && !slices.EqualFunc(shown, rec.Repairs, sameRepair) {
			rec.Repairs, rec.EarlierRepairs = shown, earlier
			r.save(rec)
		}
	}
}

func sameRepair(a, b repairs.Repair) bool {
	return a.Time.Equal(b.Time) && a.What == b.What && a.More == b.More && a.Failed == b.Failed
}

// Looked is ready when a look has ended, and Flush has something to save.
func (r *Recorder) Looked() <-chan struct{} { return r.looker.done }

// Flush saves what has changed. What it cannot save waits for the next call.
func (r *Recorder) Flush() error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, rec := range r.looker.collect() {
		r.save(rec)
	}
	close(r.flushed)
	r.flushed = make(chan struct{})
	return errors.Join(r.episodes.flush(), r.incidents.flush(), r.saveSuspects())
}

// Episode returns the one with this ID, even if the disk has refused it, or nil. Until ctx ends,
// it waits for a look at processes that is under way.
func (r *Recorder) Episode(ctx context.Context, id string) *evidence.Episode {
	for {
		r.mutex.Lock()
		e, err := r.episodes.get(id)
		flushed := r.flushed
		r.mutex.Unlock()
		if err != nil {
			return nil
		} else if !e.Looking {
			return &e
		}
		select {
		case <-flushed:
		case <-ctx.Done():
			return &e
		}
	}
}

// Close cuts short any look, and saves how far each episode has got.
func (r *Recorder) Close() error {
	r.looker.stop()
	r.mutex.Lock()
	for _, rec := range r.records {
		if !rec.savedLast.Equal(rec.Last) {
			r.save(rec)
		}
	}
	r.mutex.Unlock()
	return r.Flush()
}

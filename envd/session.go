package envd

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"homeostat/envd/internal/store"
	"homeostat/internal/feed"
	"homeostat/sensors"
)

// batchSamples is the most that a session holds of a page.
const batchSamples = 4096

// session answers one client, whether a daemon is sampling or a command has opened the folder.
// It touches the daemon only inside inLoop, briefly, and does the slow work outside.
type session struct {
	d *daemon
	// inLoop runs a job on the goroutine that owns the daemon. It fails if that has stopped.
	inLoop    func(job func() error) error
	importing *store.Import
}

func (s *session) call(ctx context.Context, q request, samples func(store.Series) error) (r reply, err error) {
	if q.Version != protocolVersion {
		return r, errors.New("the running daemon is another version of envd; restart it")
	}
	switch {
	case q.Op == opOverview:
		r.Overview, err = s.overview()
	case q.Op == opPage:
		r.Page, err = s.page(ctx, q, samples)
	case q.Op == opModel && len(q.Names) == 1:
		r.Model, err = s.model(q.Names[0])
	case q.Op == opTraffic && len(q.Names) == 1:
		err = s.inLoop(func() error {
			if s.d.incidents != nil {
				r.Traffic = s.d.incidents.PeakTraffic(q.Names[0], s.d.now())
			}
			return nil
		})
	case q.Op == opForget || q.Op == opUnforget:
		err = s.inLoop(func() (err error) {
			r.Changed, err = s.d.setForgotten(q.Period, q.Op == opForget)
			return err
		})
	case q.Op == opBeginImport:
		r.Room, err = s.beginImport()
	case q.Op == opStage && s.importing != nil:
		r.Added, err = s.stage(ctx, q.Piece)
	case q.Op == opCommitImport && s.importing != nil:
		err = s.commitImport()
	case q.Op == opDropImport:
		err = s.close()
	default:
		err = fmt.Errorf("the running daemon does not know request %d; restart it", q.Op)
	}
	return r, err
}

// close drops an import that was not committed. If the loop has stopped, the next start does.
func (s *session) close() error {
	if im := s.importing; im != nil {
		s.importing = nil
		_ = s.inLoop(func() error { s.d.history.EndImport(im); return nil })
	}
	return nil
}

func (s *session) release(view *store.View) {
	_ = s.inLoop(func() error { s.d.history.Release(view); return nil })
}

func (s *session) overview() (o overview, err error) {
	var view *store.View
	known := map[string]sensors.Observable{}
	err = s.inLoop(func() (err error) {
		d := s.d
		o = overview{Mounts: d.host.Names(), SettingsPath: d.config.Path, SettingsText: d.config.Text, Periods: d.journal.Periods()}
		_, o.Newest = d.history.Bounds()
		_, o.Simulated = d.host.(demoHost)
		for name, series := range d.series {
			known[name] = series.reading.Observable
		}
		view, err = d.history.View(time.Time{}, time.Time{})
		return err
	})
	if err != nil {
		return o, err
	}
	defer s.release(view)
	for _, name := range view.Names() {
		if _, ok := known[name]; !ok {
			known[name] = sensors.Observable{Name: name}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(known)) {
		o.Observables = append(o.Observables, known[name])
	}
	return o, nil
}

func (s *session) page(ctx context.Context, q request, samples func(store.Series) error) (pageEnd, error) {
	var view *store.View
	if err := s.inLoop(func() (err error) { view, err = s.d.history.Page(q.After, q.Through); return err }); err != nil {
		return pageEnd{}, err
	}
	defer s.release(view)
	if view.Empty() {
		return pageEnd{}, nil
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	batches, count := map[string]*store.Series{}, 0
	flush := func() {
		for _, batch := range batches {
			if ctx.Err() != nil {
				break
			}
			if err := samples(*batch); err != nil {
				stop(err)
			}
		}
		clear(batches)
		count = 0
	}
	view.Scan(ctx, q.Names, func(name string, t time.Time, v float64) {
		batch := batches[name]
		if batch == nil {
			batch = &store.Series{Name: name}
			batches[name] = batch
		}
		batch.Times, batch.Values = append(batch.Times, t.UnixMilli()), append(batch.Values, v)
		if count++; count == batchSamples {
			flush()
		}
	})
	flush()
	return pageEnd{Through: view.Through(), Moved: view.Moved, Damaged: view.Damaged()}, context.Cause(ctx)
}

func (s *session) model(name string) (state []byte, err error) {
	err = s.inLoop(func() (err error) {
		series := s.d.series[name]
		if series == nil {
			return fmt.Errorf("%s has been gone too long to have a model", name)
		}
		state, err = series.model.MarshalBinary()
		return err
	})
	return state, err
}

func (s *session) beginImport() (room store.Room, err error) {
	err = s.inLoop(func() error {
		im, err := s.d.history.BeginImport(s.d.now())
		if err == nil {
			s.importing, room = im, im.Room
		}
		return err
	})
	return room, err
}

func (s *session) stage(ctx context.Context, piece []store.Series) ([]int, error) {
	for _, series := range piece {
		if err := feed.ValidName(series.Name); err != nil {
			return nil, err
		}
	}
	return s.importing.Stage(ctx, piece)
}

func (s *session) commitImport() error {
	defer s.close()
	return s.inLoop(func() error {
		changed, err := s.d.history.CommitImport(s.importing)
		if changed {
			s.d.relearn(reasonChanged)
		}
		return err
	})
}

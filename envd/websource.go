package envd

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"homeostat/envd/internal/metrics"
	"homeostat/envd/internal/store"
	"homeostat/envd/internal/web"
	"homeostat/internal/feed"
	"homeostat/learn"
	"homeostat/sensors"
)

// pageSource gives requests the daemon's state. They enter the loop only for moments, and read history beside it.
type pageSource struct {
	session   *session
	host      string
	simulated bool
	latest    atomic.Pointer[snapshot]
	// scanning is held while history is being read.
	scanning sync.Mutex
}

// snapshot is never changed once it is stored.
type snapshot struct {
	feed    feed.Feed
	defined map[string]sensors.Observable
	// taken has a monotonic reading, which the feed's time lacks.
	taken  time.Time
	took   time.Duration
	oldest time.Time
	zone   *time.Location
}

// update belongs to the loop, and is cheap unless there is a new sample.
func (s *pageSource) update(d *daemon) {
	var next snapshot
	if last := s.latest.Load(); last != nil {
		next = *last
	}
	if !next.feed.Time.Equal(d.published.Time) {
		next.taken, next.took = time.Now(), d.sampleTook
		next.oldest, _ = d.history.Bounds()
		next.zone = d.config.RulesFor(sensors.Observable{}).Learning.Zone
		next.defined = make(map[string]sensors.Observable, len(d.series))
		for name, series := range d.series {
			next.defined[name] = series.reading.Observable
		}
	}
	next.feed = d.published
	s.latest.Store(&next)
}

func (s *pageSource) sample() metrics.Sample {
	latest := s.latest.Load()
	return metrics.Sample{Feed: latest.feed, Age: time.Since(latest.taken), Took: latest.took}
}

func (s *pageSource) Now() web.Now {
	latest := s.latest.Load()
	status := newStatus(latest.feed, latest.feed.Time.Add(time.Since(latest.taken)))
	now := web.Now{
		Host: s.host, Simulated: s.simulated, Time: status.Time, Oldest: latest.oldest, Fresh: status.Fresh,
		IntervalSeconds: status.IntervalSeconds, Notices: status.Notices, Zone: latest.zone,
		Observables: make([]web.Observable, 0, len(status.Observables)),
	}
	for _, o := range status.Observables {
		now.Observables = append(now.Observables, web.Observable{Observable: o, Description: latest.defined[o.Name].Description})
	}
	return now
}

func (s *pageSource) Scan(ctx context.Context, names []string, from, to time.Time, visit func(string, time.Time, float64)) error {
	s.scanning.Lock()
	defer s.scanning.Unlock()
	var view *store.View
	err := s.session.inLoop(func() (err error) {
		view, err = s.session.d.history.View(from.Add(-time.Millisecond), to)
		return err
	})
	if err != nil {
		return err
	}
	defer s.session.release(view)
	view.Scan(ctx, names, visit)
	return ctx.Err()
}

func (s *pageSource) Expect(name string, times []time.Time) (bands []learn.Band, err error) {
	err = s.session.inLoop(func() error {
		if series := s.session.d.series[name]; series != nil {
			bands = make([]learn.Band, len(times))
			for i, t := range times {
				bands[i] = series.model.Expect(t)
			}
		}
		return nil
	})
	return bands, err
}

package schedule

import (
	"context"
	"slices"
	"strings"
	"time"

	"homeostat/agent/internal/engine/breaker"
	"homeostat/internal/exchange/feed"
)

const (
	// A class is noticed within pollInterval, and its run starts within anomalyGap of that.
	pollInterval = 250 * time.Millisecond
	anomalyGap   = 500 * time.Millisecond
	// rereadInterval bounds how long a feed is taken to be unchanged.
	rereadInterval = 10 * time.Second
)

// onsets collects the anomalies that have begun, until a run answers them.
type onsets struct {
	present, unanswered []string
	lastRun             time.Time
}

// note takes the anomalies of this moment. One that ended before its run could start needs none.
func (o *onsets) note(present []string) {
	o.unanswered = slices.DeleteFunc(slices.Clone(present), func(class string) bool {
		return slices.Contains(o.present, class) && !slices.Contains(o.unanswered, class)
	})
	o.present = present
}

func (o *onsets) startDue(now time.Time, start func(anomalies []string) bool) {
	if len(o.unanswered) > 0 && now.Sub(o.lastRun).Abs() >= anomalyGap && start(o.unanswered) {
		o.unanswered, o.lastRun = nil, now
	}
}

// anomalies picks the named classes that are worth a run of their own.
func anomalies(named []string, holds breaker.Holds) []string {
	// X_normal is also unset when the daemon has stopped, and that is no news of X.
	found := slices.DeleteFunc(breaker.Causes(named, holds), func(cause string) bool {
		return strings.HasPrefix(cause, "!") && !holds(feed.EnvdFresh)
	})
	for _, name := range named {
		if class, _ := feed.ParseClass(name); class.Entropy && class.Kind != feed.Medium && holds(name) {
			found = append(found, name)
		}
	}
	return found
}

// watchFeed starts a run when an anomaly begins, and tells the circuit breaker when one
// ends, which may well be between two runs.
func (s *Scheduler) watchFeed(ctx context.Context) {
	var paths []string
	for _, dir := range s.Dirs.Feeds() {
		paths = append(paths, feed.Path(dir))
	}
	var (
		seen    onsets
		latest  feed.Feed
		files   stamps
		readAt  time.Time
		circuit = breaker.Breaker{Dirs: s.Dirs}
		running = true
	)
	for ; running; running = sleep(ctx, pollInterval) {
		now := s.Now()
		if files.changed() || now.Sub(readAt).Abs() >= rereadInterval {
			files, readAt = stampAll(paths), now
			latest, _ = feed.ReadBest(s.Dirs.Feeds(), now) // No feed sets no anomaly, and the runs say why.
		}
		classes := latest.Classes(now)
		holds := func(class string) bool { return slices.Contains(classes, class) }
		s.logOnce("restraint", circuit.Observe(breaker.EndedIn(latest, now), now))
		seen.note(anomalies(s.current.Load().named, holds))
		seen.startDue(now, func(anomalies []string) bool { return s.start(ctx, anomalies) })
	}
}

package envd

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"
	"time"

	"homeostat/internal/feed"
	"homeostat/internal/statedir"
)

// Status is what the daemon last published.
type Status struct {
	// Time is that of the latest sample, and zero if there has never been one.
	Time  time.Time `json:"time,omitzero"`
	Fresh bool      `json:"fresh"`
	// Stopped is true if the daemon exited in good order.
	Stopped         bool    `json:"stopped"`
	AgeSeconds      float64 `json:"age_seconds"`
	IntervalSeconds float64 `json:"interval_seconds"`
	// Observables are ordered strangest first.
	Observables []feed.Observable `json:"observables"`
	Notices     []feed.Notice     `json:"notices"`
	// Classes are those in force now.
	Classes []string `json:"classes"`
	// Limited is true if the caller may not read the notices' details.
	Limited bool `json:"-"`
}

// ReadStatus reads the feed, or the daemon's own copy if a reboot has removed it. Notices have their
// details if the caller may read that copy. It writes nothing.
func ReadStatus(dirs statedir.Dirs, now time.Time) (Status, error) {
	f, err := feed.ReadBest(dirs.Feeds(), now)
	private, copyErr := feed.Read(dirs.Daemon)
	switch {
	case err != nil && copyErr == nil:
		// However recent, the copy does not show that a daemon is running.
		orderly := private.Stopped
		private.Stopped = true
		status := newStatus(private, now)
		status.Stopped = orderly
		return status, nil
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return Status{}, err
	}
	for i, n := range f.Notices {
		for _, full := range private.Notices {
			if full.Source == n.Source && full.Text == n.Text {
				f.Notices[i] = full
			}
		}
	}
	status := newStatus(f, now)
	status.Limited = copyErr != nil
	return status, nil
}

func newStatus(f feed.Feed, now time.Time) Status {
	s := Status{
		Time: f.Time, Fresh: f.Fresh(now), Stopped: f.Stopped, IntervalSeconds: f.IntervalSeconds,
		Observables: append([]feed.Observable{}, f.Observables...),
		Notices:     append([]feed.Notice{}, f.Notices...),
		Classes:     f.Classes(now),
	}
	for i, n := range s.Notices {
		s.Notices[i].Text, s.Notices[i].Detail = n.String(), ""
	}
	if !f.Time.IsZero() {
		s.AgeSeconds = f.Age(now).Seconds()
	}
	slices.SortStableFunc(s.Observables, func(a, b feed.Observable) int {
		rankA, rankB := strangeness(a), strangeness(b)
		if rankA == 0 && rankB == 0 {
			return cmp.Compare(a.Name, b.Name) // Quiet rows keep their places from one look to the next.
		}
		return cmp.Or(cmp.Compare(rankB, rankA), cmp.Compare(b.Score, a.Score))
	})
	return s
}

// strangeness ranks an observable by its gravest class. It is zero for normal and learning.
func strangeness(o feed.Observable) int {
	if o.Dormant() {
		return 0
	}
	gravity := []string{feed.Unknown, feed.Dev1, feed.LDT, feed.Microanomaly, feed.Dev2, feed.Dev3, feed.Anomalous, feed.Limit}
	rank := 0
	for _, class := range o.Classes {
		name, _ := feed.ParseClass(class.Name)
		// What applies now goes before the same class merely held.
		rank = max(rank, 2*(slices.Index(gravity, name.Kind)+1))
	}
	if rank > 0 && o.Level == gravity[rank/2-1] {
		rank++
	}
	return rank
}

package query

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"homeostat/envd/internal/web"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/state/statedir"
)

// Status is what the daemon last published.
type Status struct {
	// Time is that of the latest sample, and zero if there has never been one.
	Time  time.Time `json:"time,omitzero"`
	Fresh bool      `json:"fresh"`
	// Stopped is true if the daemon exited in good order.
	Stopped         bool      `json:"stopped"`
	AgeSeconds      float64   `json:"age_seconds"`
	IntervalSeconds float64   `json:"interval_seconds"`
	Host            feed.Host `json:"host,omitzero"`
	// Observables have the causes of the host's anomaly first, and then the strangest.
	Observables []feed.Observable `json:"observables"`
	Notices     []feed.Diagnostic `json:"notices"`
	// Classes are those in force now.
	Classes []string `json:"classes"`
	// Past is set for the status of an earlier time. Classes are then those of that time.
	Past *PastStatus `json:"past,omitempty"`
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
		status := StatusOf(private, now)
		status.Stopped = orderly
		return status, nil
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return Status{}, err
	}
	for i, n := range f.Diagnostics {
		for _, full := range private.Diagnostics {
			if full.Source == n.Source && full.Text == n.Text {
				f.Diagnostics[i] = full
			}
		}
	}
	status := StatusOf(f, now)
	status.Limited = copyErr != nil
	return status, nil
}

// StatusOf reads a feed as it stands at now.
func StatusOf(f feed.Feed, now time.Time) Status {
	s := Status{
		Host: f.Host, Time: f.Time, Fresh: f.Fresh(now), Stopped: f.Stopped, IntervalSeconds: f.IntervalSeconds,
		Observables: append([]feed.Observable{}, f.Observables...),
		Notices:     append([]feed.Diagnostic{}, f.Diagnostics...),
		Classes:     f.Classes(now),
	}
	for i, n := range s.Notices {
		s.Notices[i].Text, s.Notices[i].Detail = n.String(), ""
	}
	if !f.Time.IsZero() {
		s.AgeSeconds = f.Age(now).Seconds()
	}
	slices.SortFunc(s.Observables, func(a, b feed.Observable) int { return f.Host.Compare(&a, &b) })
	return s
}

// Link returns the link to the page, with its token, as the daemon last served it.
func Link(dirs statedir.Dirs) (string, error) {
	link, err := web.ReadLink(dirs.Daemon)
	switch {
	case errors.Is(err, fs.ErrPermission):
		return "", errors.New("the link is private to the daemon's user; run the command with sudo")
	case errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("no page is served from %s; start `envd run`, name its folder with --state-dir, or use sudo for the system's daemon; if it runs, see `envd status` and the listen setting", dirs.Daemon)
	}
	return link, err
}

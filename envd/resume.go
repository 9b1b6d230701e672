package envd

import (
	"errors"
	"io/fs"
	"time"

	"homeostat/envd/internal/classes"
	"homeostat/internal/feed"
	"homeostat/sensors"
)

// lastFeed returns what the last daemon published, however it ended. After a reboot only the copy is left.
func (d *daemon) lastFeed() feed.Feed {
	for _, dir := range []string{d.dirs.Run, d.dirs.Daemon} {
		last, err := feed.Read(dir)
		if err == nil {
			return last
		}
		if !errors.Is(err, fs.ErrNotExist) {
			d.logf("start: %v", err)
		}
	}
	return feed.Feed{}
}

// resumeHolds takes over the classes that the last daemon held, and its watches.
func (d *daemon) resumeHolds(last feed.Feed) {
	for _, o := range last.Observables {
		if d.series[o.Name] == nil && len(d.series) < maxSeries {
			d.series[o.Name] = newSeries(sensors.Observable{Name: o.Name}, d.config)
		}
		if s := d.series[o.Name]; s != nil {
			s.reading.Unit, s.holds, s.watch = o.Unit, classes.Resume(o.Classes), o.Watch
			s.reading.HarmlessHigh, s.reading.HarmlessLow = o.Harmless.High, o.Harmless.Low
			s.configure(d.config)
		}
	}
}

// reportEnding logs a crash, and samples that were published and are not in history. A log that
// has lost its end looks whole, so only the feed can show that.
func (d *daemon) reportEnding(last feed.Feed) {
	stamp := func(t time.Time) string { return t.Local().Format(time.DateTime) }
	if !last.Time.IsZero() && !last.Stopped {
		d.logf("start: the last run did not stop in good order; it was alive at %s", stamp(last.Time))
	}
	// History that is ahead of the clock may have been set aside.
	if _, newest := d.history.Bounds(); !newest.IsZero() && last.Time.After(newest) && last.Time.Before(d.now()) {
		d.logf("start: the samples from %s to %s are missing from history, as after a power cut or a full disk", stamp(newest), stamp(last.Time))
	}
}

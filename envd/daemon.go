package envd

import (
	"context"
	"errors"
	"maps"
	"math"
	"time"

	"homeostat/envd/internal/config"
	"homeostat/envd/internal/incidents"
	"homeostat/envd/internal/store"
	"homeostat/internal/feed"
	"homeostat/internal/statedir"
	"homeostat/learn"
	"homeostat/sensors"
)

// host is what the daemon needs of sensors.Host.
type host interface {
	Sample(context.Context) sensors.Sample
	Reconfigure(sensors.Settings) error
	Names() map[string]string
	BootTime() (time.Time, bool)
	Close() error
}

// daemon belongs to the goroutine that calls step. A rebuild, and the slow parts of
// requests, run beside it on views of history.
type daemon struct {
	dirs      statedir.Dirs
	settings  Settings
	config    *config.Config
	now       func() time.Time
	newTicker func(time.Duration) *time.Ticker
	logf      func(format string, args ...any)
	host      host
	// maxSampleTime keeps a slow sensor from tripping systemd's watchdog.
	maxSampleTime time.Duration

	folder  *store.Folder
	history *store.History
	journal *store.Journal
	// names are the sensors' names for instances, as last saved.
	names map[string]string

	series map[string]*series
	// through is the time of the newest round that the models have seen.
	through time.Time
	// owed is learning from history that the next step must start; rebuild is such learning under way.
	owed    *lesson
	rebuild *rebuild
	// patience is how long a sample may wait for a rebuild that has just begun.
	patience time.Duration

	// incidents is nil until the first sample.
	incidents *incidents.Recorder
	inspector incidents.Inspector

	// alerts is nil until there is somewhere to send them, and requests while nothing is served.
	alerts   *alerter
	requests *server

	notices   notices
	published feed.Feed
	// copiedDetails are the notices whose details the private copy of the feed has.
	copiedDetails []feed.Notice
	// sampleTook is how long the sensors needed for the latest sample.
	sampleTook time.Duration
	// These count sampling time, which no clock step can change.
	sinceCheckpoint, untilFeedCopy time.Duration
}

func open(o Options, now func() time.Time, newHost func(sensors.Settings) (host, error)) (*daemon, error) {
	folder, err := store.Lock(o.Dirs.Daemon)
	if err != nil {
		return nil, err
	}
	d := &daemon{
		dirs: o.Dirs, settings: o.Settings, config: o.Settings.config, now: now, newTicker: time.NewTicker, logf: o.Logf,
		maxSampleTime: math.MaxInt64, patience: rebuildPatience, folder: folder, series: map[string]*series{},
		inspector: sensors.NewInspector(""),
		notices:   notices{logf: o.Logf, publicLog: o.PublicLog, current: map[string]feed.Notice{}},
	}
	if err := d.load(newHost); err != nil {
		return nil, errors.Join(err, folder.Close())
	}
	return d, nil
}

func (d *daemon) load(newHost func(sensors.Settings) (host, error)) (err error) {
	if d.journal, err = d.folder.OpenJournal(); err != nil {
		return err
	}
	if d.names, err = d.folder.LoadNames(); err != nil {
		return err
	}
	d.restoreCheckpoint()
	last := d.lastFeed()
	d.resumeHolds(last)
	if d.history, err = d.folder.OpenHistory(d.config.Retention, d.seriesNames()); err != nil {
		return err
	}
	d.reportEnding(last)
	d.remarkOnSettingsFile()
	settings := d.config.Sensors
	settings.Names = d.names
	d.host, err = newHost(settings)
	return err
}

// step takes one sample. If ctx ends meanwhile, the sample is dropped.
func (d *daemon) step(ctx context.Context) {
	now := d.now().Truncate(time.Millisecond)
	budget, cancel := context.WithTimeout(ctx, min(d.config.Interval*9/10, d.maxSampleTime))
	began := time.Now()
	sample := d.host.Sample(budget)
	d.sampleTook = time.Since(began)
	cancel()
	if ctx.Err() != nil {
		return
	}
	d.notices.sensors(sample.Health)
	d.admit(sample.Readings)
	d.followClock(now)
	d.advanceRebuild(now)

	d.beginRound(now, sample.Health)
	observables, points := d.judge(now)
	d.store(now, points)
	d.record(now, observables)
	d.endRound()
	d.publish(now, observables)
	d.checkpointIfDue()
}

// judge gives every series its verdict and learns from it. It returns the values to store.
func (d *daemon) judge(now time.Time) (observables []feed.Observable, points []store.Point) {
	_, newest := d.history.Bounds()
	// Only what goes into history is learned, so that history can always reproduce the models.
	learning := d.rebuild == nil && now.After(newest)
	periods, settling := d.journal.Periods(), d.settling(now)
	observables = make([]feed.Observable, 0, len(d.series))
	points = make([]store.Point, 0, len(d.series))
	for _, name := range d.seriesNames() {
		s := d.series[name]
		s.holds.Expire(now)
		switch {
		case s.known():
			verdict := s.judge(now, learning && !periods.Covers(name, now), settling)
			o := d.describe(s, now, verdict, settling)
			observables = append(observables, o)
			d.alerts.observe(s, verdict, o.Reason)
			points = append(points, store.Point{Name: name, Value: s.reading.Value})
		case s.absent == 0 || s.holds.Any() && !s.rules.Off:
			observables = append(observables, s.describeUnknown(now))
			d.alerts.observe(s, learn.Verdict{}, "")
		}
	}
	if learning {
		d.through = now
	}
	return observables, points
}

func (d *daemon) store(now time.Time, points []store.Point) {
	if names := d.host.Names(); !maps.Equal(names, d.names) {
		err := d.folder.SaveNames(names)
		if d.notices.fault("names", "not saved", err); err == nil {
			d.names = names
		}
	}
	d.notices.fault("journal", "not saved", d.journal.Save())
	if d.rebuild != nil {
		d.rebuild.missed += len(points)
	}
	err := d.history.Append(now, points)
	if errors.Is(err, store.ErrNotLater) {
		_, newest := d.history.Bounds()
		d.notices.remark("clock", "it is behind the newest stored sample; samples are judged, but not stored or learned until "+newest.Format(time.DateTime))
	} else {
		d.notices.remark("clock", "")
		d.notices.fault("history", "not being stored; judging goes on, and storing resumes by itself", err)
	}
	if dir, count := d.folder.Damaged(); count > 0 {
		d.notices.remark("state", "damaged files were set aside in "+dir+", and what was readable was kept; delete them to clear this")
	} else {
		d.notices.remark("state", "")
	}
}

// close saves what it can. A failure to save is logged and no more, since the next start recovers.
func (d *daemon) close() error {
	d.closeAlerts()
	if d.incidents != nil {
		d.notices.fault("evidence", "the newest was not saved", d.incidents.Close())
	}
	if !d.published.Time.IsZero() && d.folder.Held() {
		d.published.Stopped = true
		d.writeFeed()
		d.copyFeed()
		d.checkpoint()
	}
	d.cancelRebuild()
	d.notices.fault("history", "the newest samples were not stored", d.history.Close())
	return errors.Join(d.host.Close(), d.folder.Close())
}

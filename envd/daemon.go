// Package envd is the daemon: the wiring, and the loop that takes a sample and hands its round to all that need it.
package envd

import (
	"context"
	"errors"
	"io/fs"
	"math"
	"time"

	"homeostat/envd/config"
	"homeostat/envd/internal/archive"
	"homeostat/envd/internal/control"
	"homeostat/envd/internal/diagnostics"
	"homeostat/envd/internal/pipeline"
	"homeostat/envd/internal/recorder"
	"homeostat/internal/exchange/evidence"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/exchange/repairs"
	"homeostat/internal/series"
	"homeostat/internal/state/statedir"
	"homeostat/sensors"
)

// rebuildPatience lets a short replay, such as catching up after a crash, end before the first verdict.
const rebuildPatience = 500 * time.Millisecond

// host is what the daemon needs of sensors.Host.
type host interface {
	Sample(context.Context) sensors.Sample
	Reconfigure(sensors.Settings) error
	Names() map[string]string
	BootTime() (time.Time, bool)
	Close() error
}

// world is all that the daemon takes from outside, which the demo and tests replace.
type world struct {
	now       func() time.Time
	newTicker func(time.Duration) *time.Ticker
	newHost   func(sensors.Settings) (host, error)
	inspector recorder.Inspector
	simulated bool
	// jobs are run between two samples. Only tests send any.
	jobs <-chan func()
}

func realWorld() world {
	return world{
		now: time.Now, newTicker: time.NewTicker, inspector: sensors.NewInspector(""),
		newHost: func(s sensors.Settings) (host, error) { return sensors.New(s) },
	}
}

// daemon belongs to the goroutine that calls step.
type daemon struct {
	world
	dirs   statedir.Dirs
	config *config.Config
	board  *diagnostics.Board
	host   host
	// maxSampleTime keeps a slow sensor from tripping systemd's watchdog.
	maxSampleTime time.Duration
	// dropped are the user's own observables that the latest reload removed.
	dropped series.Globs

	archive  *archive.Archive
	recorder *recorder.Recorder
	alerts   *alerter
	feed     *publisher
	control  *control.Server
	page     *page
}

func open(o Options, w world) (*daemon, error) {
	d := &daemon{world: w, dirs: o.Dirs, config: o.Config, board: diagnostics.New(o.Logf, o.PublicLog), maxSampleTime: math.MaxInt64}
	var err error
	if d.archive, err = archive.Open(o.Dirs.Daemon, o.Config, d.board); err != nil {
		return nil, err
	}
	settings := d.config.Sensors
	settings.Names, settings.StateDir = d.archive.Names(), o.Dirs.Daemon
	if d.host, err = w.newHost(settings); err != nil {
		return nil, errors.Join(err, d.archive.Close())
	}
	d.archive.Patience = rebuildPatience
	last := d.lastFeed()
	d.reportEnding(last)
	var episodes []evidence.Episode
	d.recorder, episodes = recorder.Open(o.Dirs.Daemon, d.archive.CheckRoom, w.inspector, func(err error) { d.board.Logf("evidence: skipped: %v", err) })
	d.alerts = newAlerter(d)
	d.archive.Resume(last, episodes, d.alerts.state.Tracker)
	d.feed = &publisher{dirs: d.dirs, archive: d.archive, board: d.board}
	d.control = control.NewServer(o.Dirs.Daemon, control.Service{Archive: d.archive, Now: w.now, PeakTraffic: d.recorder.PeakTraffic, Simulated: w.simulated})
	d.page = newPage(d, o.Serving)
	d.remarkOnSettingsFile()
	return d, nil
}

// lastFeed returns what the last daemon published, however it ended. After a reboot only the copy is left.
func (d *daemon) lastFeed() feed.Feed {
	for _, dir := range []string{d.dirs.Run, d.dirs.Daemon} {
		last, err := feed.Read(dir)
		if err == nil {
			return last
		}
		if !errors.Is(err, fs.ErrNotExist) {
			d.board.Logf("start: %v", err)
		}
	}
	return feed.Feed{}
}

// reportEnding logs a crash, and samples that were published and are not in history. A log that
// has lost its end looks whole, so only the feed can show that.
func (d *daemon) reportEnding(last feed.Feed) {
	stamp := func(t time.Time) string { return t.Local().Format(time.DateTime) }
	if !last.Time.IsZero() && !last.Stopped {
		d.board.Logf("start: the last run did not stop in good order; it was alive at %s", stamp(last.Time))
	}
	// History that is ahead of the clock may have been set aside.
	if _, newest := d.archive.Bounds(); !newest.IsZero() && last.Time.After(newest) && last.Time.Before(d.now()) {
		d.board.Logf("start: the samples from %s to %s are missing from history, as after a power cut or a full disk", stamp(newest), stamp(last.Time))
	}
}

// listen opens the socket and the page, unless they are open.
func (d *daemon) listen() {
	d.board.Fault("socket", "other commands cannot reach history", d.control.Listen())
	d.page.listen(d.config.Listen)
}

// step takes one sample. If ctx ends meanwhile, the sample is dropped.
func (d *daemon) step(ctx context.Context) {
	s := &archive.Sample{Time: d.now().Truncate(time.Millisecond), BootTime: d.host.BootTime}
	budget, cancel := context.WithTimeout(ctx, min(d.config.Interval*9/10, d.maxSampleTime))
	began := time.Now()
	s.Sample, s.Names = d.host.Sample(budget), d.host.Names()
	took := time.Since(began)
	if cancel(); ctx.Err() != nil {
		return
	}
	d.board.Sensors(s.Health)
	s.Silences, s.Wishes = d.alerts.wishes(s.Time)
	s.Retired = func(name string) bool {
		return d.dropped.Has(name) || d.config.RulesFor(series.Observable{Name: name}).Off
	}
	var err error
	s.Repairs, err = repairs.Read(d.dirs.Run)
	// Trouble with the agent's file is no fault, since the daemon itself is well.
	d.board.Warn("repairs", "left out of incidents", err)
	// An action is published before it is made, so one whose effect is in the sample is known.
	s.Actions, err = repairs.ReadActions(d.dirs.Run)
	d.board.Warn("countermeasures", "left out of incidents", err)

	round, published := d.archive.Step(s)
	d.logTrouble(round)
	d.record(round, s) // Whoever then sees a class or an alert finds its evidence.
	d.alerts.observe(round)
	d.feed.publish(published, d.config)
	d.page.observe(round, took)
	d.archive.CheckpointIfDue(d.config.Interval)
}

func (d *daemon) logTrouble(round *pipeline.Round) {
	for _, s := range round.Series {
		if s.NewAnomaly {
			d.board.Logf("%s: %s", feed.DirectedClass(s.Name, s.Verdict.Direction.String(), feed.Anomalous), s.Explain())
		}
		if s.NewBreach {
			d.board.Logf("%s: %s", feed.DirectedClass(s.Name, s.PastLimit.String(), feed.Limit), s.Reason())
		}
	}
}

func (d *daemon) record(round *pipeline.Round, s *archive.Sample) {
	d.recorder.Observe(round, d.alerts.state.Open(round.Time))
	d.recorder.NoteRepairs(s.Repairs)
	d.recorder.NoteActions(s.Actions)
	d.saveEvidence()
}

func (d *daemon) saveEvidence() {
	d.board.Fault("evidence", "not being saved; it is kept in memory, and saving resumes by itself", d.recorder.Flush())
}

// refresh brings the feed's diagnostics and learning up to date between samples. Verdicts stay.
func (d *daemon) refresh() { d.feed.republish(d.archive.Advance(d.now())) }

// reload puts the settings file in force, or keeps the old settings and says why.
func (d *daemon) reload() {
	next, err := d.config.Reload()
	if err == nil {
		err = d.host.Reconfigure(next.Sensors)
	}
	if d.board.Fault("settings", "not reloaded, so the old ones stay in force", err); err == nil {
		d.dropped = d.config.Sensors.Dropped(next.Sensors)
		d.config = next
		d.archive.Configure(next)
		d.remarkOnSettingsFile()
		d.board.Logf("settings reloaded")
	}
	d.refresh()
}

func (d *daemon) remarkOnSettingsFile() {
	d.board.Warn("settings file", "warning: settings can run commands, and others can change them", d.config.Exposure)
}

// close saves what it can. A failure to save is logged and no more, since the next start recovers.
func (d *daemon) close() error {
	d.page.stop()
	d.control.Close()
	d.board.Fault("evidence", "the newest was not saved", d.recorder.Close())
	d.alerts.close()
	if !d.feed.latest.Time.IsZero() && d.archive.Held() {
		d.feed.stop()
		d.archive.Checkpoint()
	}
	return errors.Join(d.host.Close(), d.archive.Close())
}

// Package envd is the daemon's loop: sample, judge, learn, store, publish.
package envd

import (
	"context"
	"errors"
	"os"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"

	"homeostat/internal/statedir"
	"homeostat/sensors"
)

// secondLook is how soon a daemon with no history samples again, so that rates show at once.
// Later starts wait a whole interval, since a rate over so short a time is too noisy to judge.
const secondLook = 2 * time.Second

// Options say how to run the daemon.
type Options struct {
	Dirs     statedir.Dirs
	Settings Settings
	// Reload asks for the settings to be read again.
	Reload <-chan os.Signal
	// Logf receives a line for each change worth knowing.
	Logf func(format string, args ...any)
	// PublicLog says that other users can read the log, which then quotes no file, command or server.
	PublicLog bool
	// Started is called once, when the first sample has been published.
	Started func(Status)
	// Serving, if set, is given the page's link, with its token, whenever the page starts to listen.
	Serving func(link string)
}

// Run samples this host until ctx ends. Started as root on another user's state folder,
// the process becomes that user.
func Run(ctx context.Context, o Options) error {
	for {
		if err := prepareFolders(o.Dirs, o.Logf); err != nil {
			return err
		}
		d, err := open(o, time.Now, func(s sensors.Settings) (host, error) { return sensors.New(s) })
		if err != nil {
			return err
		}
		if err := d.serve(ctx, o); !errors.Is(err, errDisplaced) {
			return err
		}
		o.Logf("state: %v; starting again from what is in %s", errDisplaced, o.Dirs.Daemon)
		o.Settings.config, o.Started = d.config, func(Status) {}
	}
}

var errDisplaced = errors.New("the state folder, or a part of it, was removed or replaced")

// displaced reports whether the daemon's open files are no longer those in its folder.
func (d *daemon) displaced() bool { return !d.folder.Held() || !d.history.Intact() }

// serve samples and answers requests until ctx ends, and then closes the daemon.
func (d *daemon) serve(ctx context.Context, o Options) error {
	requests := newServer(d)
	d.requests = requests
	page := newPage(requests, o.Serving)
	d.loop(ctx, o, requests, page)
	displaced := ctx.Err() == nil
	if !displaced {
		tellSystemd(systemd.SdNotifyStopping)
	}
	requests.stop() // The page's requests wait for the loop, and must give up first.
	d.closeAlerts()
	page.close()
	requests.close()
	if displaced {
		_ = d.close() // Files that are gone cannot be closed well.
		return errDisplaced
	}
	return d.close()
}

// loop returns when ctx ends, or the daemon is displaced.
func (d *daemon) loop(ctx context.Context, o Options, requests *server, page *page) {
	var watchdog <-chan time.Time
	if patience, _ := systemd.SdWatchdogEnabled(false); patience > 0 {
		ticker := time.NewTicker(patience / 3)
		defer ticker.Stop()
		watchdog, d.maxSampleTime = ticker.C, patience/2
	}
	period := d.config.Interval
	if oldest, _ := d.history.Bounds(); oldest.IsZero() {
		period = min(period, secondLook)
	}
	ticker := d.newTicker(period)
	defer ticker.Stop()
	keepPace := func() {
		if period != d.config.Interval {
			period = d.config.Interval
			ticker.Reset(period)
		}
	}
	requests.listen()
	page.listen()
	if d.step(ctx); ctx.Err() != nil {
		return
	}
	d.patience = 0 // From here on samples keep to a schedule.
	page.update()
	tellSystemd(systemd.SdNotifyReady)
	o.Started(newStatus(d.published, d.published.Time))
	for {
		page.update()
		select {
		case <-ctx.Done():
			return
		case <-watchdog:
			tellSystemd(systemd.SdNotifyWatchdog)
		case <-o.Reload:
			tellSystemd(systemd.SdNotifyReloading + "\n" + systemd.SdNotifyMonotonicUsec())
			d.reload()
			page.listen()
			tellSystemd(systemd.SdNotifyReady)
			keepPace()
		case <-ticker.C:
			if d.displaced() {
				return
			}
			keepPace()
			requests.listen()
			page.listen()
			d.step(ctx)
		case job := <-requests.jobs:
			job()
			if d.owed != nil {
				d.advanceRebuild(d.now())
				d.republish()
			}
		case <-d.incidents.Looked():
			d.saveEvidence()
		case <-d.rebuildDone():
			d.advanceRebuild(d.now())
			d.republish()
		}
	}
}

// tellSystemd sends a state, if systemd is listening. Its watchdog deals with a message that is lost.
func tellSystemd(state string) { _, _ = systemd.SdNotify(false, state) }

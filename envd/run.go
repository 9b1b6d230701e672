package envd

import (
	"context"
	"errors"
	"os"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"

	"homeostat/envd/config"
	"homeostat/envd/internal/archive"
	"homeostat/envd/query"
	"homeostat/internal/state/statedir"
)

// secondLook is how soon a daemon with no history samples again, so that rates show at once.
// Later starts wait a whole interval, since a rate over so short a time is too noisy to judge.
const secondLook = 2 * time.Second

// Options say how to run the daemon.
type Options struct {
	Dirs   statedir.Dirs
	Config *config.Config
	// Reload asks for the settings to be read again.
	Reload <-chan os.Signal
	// Logf receives a line for each change worth knowing.
	Logf func(format string, args ...any)
	// PublicLog says that other users can read the log, which then quotes no file, command or server.
	PublicLog bool
	// Started is called once, when the first sample has been published.
	Started func(query.Status)
	// Serving, if set, is given the page's link, with its token, whenever the page starts to listen.
	Serving func(link string)
}

// Run samples this host until ctx ends. Started as root on another user's state folder,
// the process becomes that user.
func Run(ctx context.Context, o Options) error {
	for {
		if err := archive.Prepare(o.Dirs, o.Logf); err != nil {
			return err
		}
		d, err := open(o, realWorld())
		if err != nil {
			return err
		}
		if err := d.serve(ctx, o); !errors.Is(err, errDisplaced) {
			return err
		}
		o.Logf("state: %v; starting again from what is in %s", errDisplaced, o.Dirs.Daemon)
		o.Config, o.Started = d.config, func(query.Status) {}
	}
}

var errDisplaced = errors.New("the state folder, or a part of it, was removed or replaced")

// serve samples and answers requests until ctx ends, and then closes the daemon.
func (d *daemon) serve(ctx context.Context, o Options) error {
	if d.loop(ctx, o); ctx.Err() == nil {
		_ = d.close() // Files that are gone cannot be closed well.
		return errDisplaced
	}
	tellSystemd(systemd.SdNotifyStopping)
	return d.close()
}

// loop returns when ctx ends, or the daemon is displaced.
func (d *daemon) loop(ctx context.Context, o Options) {
	var watchdog <-chan time.Time
	if patience, _ := systemd.SdWatchdogEnabled(false); patience > 0 {
		ticker := time.NewTicker(patience / 3)
		defer ticker.Stop()
		watchdog, d.maxSampleTime = ticker.C, patience/2
	}
	period := d.config.Interval
	if oldest, _ := d.archive.Bounds(); oldest.IsZero() {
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
	d.listen()
	if d.step(ctx); ctx.Err() != nil {
		return
	}
	d.archive.Patience = 0 // From here on samples keep to a schedule.
	d.page.update(d.feed.latest)
	tellSystemd(systemd.SdNotifyReady)
	o.Started(query.StatusOf(d.feed.latest, d.feed.latest.Time))
	for {
		d.page.update(d.feed.latest)
		select {
		case <-ctx.Done():
			return
		case <-watchdog:
			tellSystemd(systemd.SdNotifyWatchdog)
		case <-o.Reload:
			tellSystemd(systemd.SdNotifyReloading + "\n" + systemd.SdNotifyMonotonicUsec())
			d.reload()
			d.listen()
			tellSystemd(systemd.SdNotifyReady)
			keepPace()
		case <-ticker.C:
			if d.archive.Displaced() {
				return
			}
			keepPace()
			d.listen()
			d.step(ctx)
		case job := <-d.jobs:
			job()
		case <-d.recorder.Looked():
			d.saveEvidence()
		case <-d.archive.Changed():
			d.refresh()
		}
	}
}

// tellSystemd sends a state, if systemd is listening. Its watchdog deals with a message that is lost.
func tellSystemd(state string) { _, _ = systemd.SdNotify(false, state) }

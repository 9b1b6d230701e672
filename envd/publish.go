package envd

import (
	"slices"
	"strings"
	"time"

	"homeostat/envd/config"
	"homeostat/envd/internal/archive"
	"homeostat/envd/internal/cfengine"
	"homeostat/envd/internal/diagnostics"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/series"
	"homeostat/internal/state/statedir"
)

// The feed is copied to the state folder, where it outlasts a reboot: often during an anomaly, and seldom otherwise.
const (
	feedCopyHeld = time.Minute
	feedCopyCalm = 15 * time.Minute
)

// publisher writes the feed, its private copy, and CFEngine's env_data.
type publisher struct {
	dirs    statedir.Dirs
	archive *archive.Archive
	board   *diagnostics.Board
	writer  feed.Writer

	// latest is never changed in place, so it can be handed to other goroutines.
	latest feed.Feed
	// copiedDetails are the diagnostics whose details the private copy has.
	copiedDetails []feed.Diagnostic
	// untilCopy counts sampling time.
	untilCopy time.Duration
}

func (p *publisher) publish(f feed.Feed, settings *config.Config) {
	var err error
	if settings.EnvData != "" {
		err = p.archive.WithReserve(func() error { return cfengine.WriteEnvData(settings.EnvData, f) })
	}
	p.board.Fault("cfengine", "env_data is not being written", err)
	wasHolding, isHolding := holding(p.latest), holding(f)
	p.republish(f)
	if p.untilCopy -= settings.Interval; p.untilCopy <= 0 || isHolding != wasHolding {
		p.copy()
		if p.untilCopy = feedCopyCalm; isHolding {
			p.untilCopy = feedCopyHeld
		}
	}
}

// holding is not true for the lesser classes, of which a host nearly always has some.
func holding(f feed.Feed) bool {
	for i := range f.Observables {
		if slices.ContainsFunc(f.Observables[i].Classes, func(c feed.Class) bool { return isHeld(c) && strings.HasSuffix(c.Name, feed.Anomalous) }) {
			return true
		}
	}
	return !f.Host.Until.IsZero()
}

func isHeld(c feed.Class) bool { return !c.Until.IsZero() }

// worthKeeping leaves out the series of services that have nothing to remember, which are most of a feed.
func worthKeeping(f feed.Feed) feed.Feed {
	kept := make([]feed.Observable, 0, 128)
	for _, o := range f.Observables {
		if o.Kind != series.Service || o.Name == series.ServiceUp+"_"+o.Label || o.Incident != "" || slices.ContainsFunc(o.Classes, isHeld) ||
			!o.Watch.Anomaly.First.IsZero() || !o.Watch.Breach.First.IsZero() {
			kept = append(kept, o)
		}
	}
	f.Observables = kept
	return f
}

// republish first brings the private copy's details up to date, so that whoever sees a diagnostic finds its cause.
func (p *publisher) republish(f feed.Feed) {
	if f.Time.IsZero() {
		return
	}
	f.Diagnostics = p.board.List()
	p.latest = f
	if !slices.Equal(details(p.latest.Diagnostics), p.copiedDetails) {
		p.copy()
	}
	write := func() error { return p.writer.Write(p.dirs.Run, p.latest) }
	err := p.archive.WithReserve(write)
	if err != nil && p.archive.Held() && p.dirs.MakeForDaemon() == nil { // Something may have cleaned the run folder away.
		err = write()
	}
	p.board.Fault("feed", "not being published", err)
}

// copy can fail only as history does, which is reported.
func (p *publisher) copy() {
	if p.archive.WithReserve(func() error { return feed.WritePrivate(p.dirs.Daemon, worthKeeping(p.latest)) }) == nil {
		p.copiedDetails = details(p.latest.Diagnostics)
	}
}

// stop tells readers that the daemon has gone in good order.
func (p *publisher) stop() {
	p.latest.Stopped = true
	p.republish(p.latest)
	p.copy()
}

func details(all []feed.Diagnostic) []feed.Diagnostic {
	return slices.DeleteFunc(slices.Clone(all), func(d feed.Diagnostic) bool { return d.Detail == "" })
}

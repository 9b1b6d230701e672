package envd

import (
	"fmt"
	"slices"
	"time"

	"homeostat/envd/internal/cfengine"
	"homeostat/envd/internal/incidents"
	"homeostat/internal/feed"
	"homeostat/internal/units"
	"homeostat/learn"
)

// The feed is copied to the state folder, where it outlasts a reboot: every feedCopyHeld while a
// class is held, and with each checkpoint.
const feedCopyHeld = time.Minute

// describe gives the feed's entry for a verdict, and logs the start of trouble.
func (d *daemon) describe(s *series, now time.Time, v learn.Verdict, settling bool) feed.Observable {
	if v.Level != learn.Learning && !settling {
		s.watch.Note(now, d.config.Interval, v.Level.String(), v.Direction.String())
	}
	direction, limit := s.checkLimits()
	s.watch.NoteLimit(now, direction)
	o := s.entry(v.Level.String())
	o.Value, o.Direction, o.Score = new(s.reading.Value), v.Direction.String(), v.Score
	if v.Level == learn.Learning {
		s.addBand(&o, now)
	} else {
		o.Expected, o.Stddev = new(v.Expected), new(v.Stddev)
	}
	if v.Level >= learn.Dev2 || v.Micro {
		o.Reason = s.model.Explain(now, v)
	}
	if v.Level == learn.Anomalous && !s.holds.Has(feed.Anomalous) {
		d.logf("%s: %s", feed.DirectedClass(o.Name, o.Direction, feed.Anomalous), o.Reason)
	}
	o.Classes = s.classify(now, v, incidents.Band(s.reading.Sources))

	if direction != "" {
		side := map[string]string{feed.Low: "under", feed.High: "over"}[direction]
		o.Reason = fmt.Sprintf("%s is %s the limit of %s", units.Format(s.reading.Value, o.Unit), side, units.Format(limit, o.Unit))
		if !s.pastLimit {
			d.logf("%s: %s", feed.DirectedClass(o.Name, direction, feed.Limit), o.Reason)
		}
	}
	s.pastLimit = direction != ""
	return o
}

// classify gives the classes for the latest reading, and holds those that must last.
func (s *series) classify(now time.Time, v learn.Verdict, entropyBand string) []feed.Class {
	set := s.holds.Judged(s.reading.Name, now, v, entropyBand)
	if direction, _ := s.checkLimits(); direction != "" {
		set = append(set, feed.Class{Name: feed.DirectedClass(s.reading.Name, direction, feed.Limit)})
	}
	return set
}

// checkLimits returns the limit that the latest reading has passed, or no direction.
func (s *series) checkLimits() (direction string, limit float64) {
	if limit := s.rules.LimitBelow; limit != nil && s.reading.Value < *limit {
		return feed.Low, *limit
	}
	if limit := s.rules.LimitAbove; limit != nil && s.reading.Value > *limit {
		return feed.High, *limit
	}
	return "", 0
}

func (s *series) describeUnknown(now time.Time) feed.Observable {
	o := s.entry(feed.Unknown)
	o.Classes = s.holds.Unknown(o.Name)
	s.addBand(&o, now)
	return o
}

func (s *series) entry(level string) feed.Observable {
	return feed.Observable{
		Name: s.reading.Name, Unit: s.reading.Unit, EntropyOf: s.reading.EntropyOf, Harmless: s.rules.Harmless, Level: level,
		Samples: s.model.Samples(), LearnedSeconds: s.model.Learned().Seconds(), Watch: s.watch,
	}
}

func (s *series) addBand(o *feed.Observable, now time.Time) {
	if band := s.model.Expect(now); band.Known {
		o.Expected, o.Stddev = new(band.Expected), new(band.Stddev)
	}
}

func (d *daemon) publish(now time.Time, observables []feed.Observable) {
	wasHolding := holding(d.published)
	d.published = feed.Feed{Time: now, IntervalSeconds: d.config.Interval.Seconds(), Observables: observables}
	var err error
	if d.config.EnvData != "" {
		err = d.folder.WithReserve(func() error { return cfengine.WriteEnvData(d.config.EnvData, d.published) })
	}
	d.notices.fault("cfengine", "env_data is not being written", err)
	d.published.Notices = d.notices.list()
	d.writeFeed()

	d.untilFeedCopy -= d.config.Interval
	if isHolding := holding(d.published); d.untilFeedCopy <= 0 || isHolding != wasHolding {
		d.copyFeed()
		if d.untilFeedCopy = checkpointEvery; isHolding {
			d.untilFeedCopy = feedCopyHeld
		}
	}
}

// republish brings the feed's notices and learning up to date between samples. Verdicts stay.
func (d *daemon) republish() {
	if d.published.Time.IsZero() {
		return
	}
	d.published.Observables = slices.Clone(d.published.Observables)
	for i := range d.published.Observables {
		o := &d.published.Observables[i]
		if s := d.series[o.Name]; s != nil {
			o.Samples, o.LearnedSeconds = s.model.Samples(), s.model.Learned().Seconds()
			if o.Level == feed.Learning || o.Level == feed.Unknown {
				s.addBand(o, d.published.Time)
			}
		}
	}
	d.published.Notices = d.notices.list()
	d.writeFeed()
}

func holding(f feed.Feed) bool {
	return slices.ContainsFunc(f.Observables, func(o feed.Observable) bool { return slices.ContainsFunc(o.Classes, isHeld) })
}

func isHeld(c feed.Class) bool { return !c.Until.IsZero() }

// writeFeed first brings the private copy's details up to date, so that whoever sees a notice finds its cause.
func (d *daemon) writeFeed() {
	if !slices.Equal(details(d.published.Notices), d.copiedDetails) {
		d.copyFeed()
	}
	write := func() error { return feed.Write(d.dirs.Run, d.published) }
	err := d.folder.WithReserve(write)
	if err != nil && d.folder.Held() && d.dirs.MakeForDaemon() == nil { // Something may have cleaned the run folder away.
		err = write()
	}
	d.notices.fault("feed", "not being published", err)
}

// copyFeed can fail only as history does, which is reported.
func (d *daemon) copyFeed() {
	if d.folder.WithReserve(func() error { return feed.WritePrivate(d.dirs.Daemon, d.published) }) == nil {
		d.copiedDetails = details(d.published.Notices)
	}
}

func details(notices []feed.Notice) []feed.Notice {
	return slices.DeleteFunc(slices.Clone(notices), func(n feed.Notice) bool { return n.Detail == "" })
}

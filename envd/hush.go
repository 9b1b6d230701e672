package envd

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"homeostat/envd/internal/silence"
	"homeostat/envd/internal/store"
)

const (
	reasonSilence = "silence"
	// pauseLease is how far ahead a pause in learning is written to the journal. It is renewed
	// when it runs out and cut when the silence ends, so a job of unknown length costs few writes.
	pauseLease = time.Hour
)

// hush is what is silenced at one moment.
type hush struct {
	scopes           []silence.Scope
	acknowledgements []silence.Silence
}

// covers takes the name of an observable or a sensor. A measure's sensor goes with its observable.
func (h hush) covers(name string) bool {
	name = strings.TrimPrefix(name, "measure ")
	return slices.ContainsFunc(h.scopes, func(s silence.Scope) bool { return s.Covers(name) })
}

// readSilences finds what is in force, shows it in status, and pauses learning where that was asked for.
func (d *daemon) readSilences(now time.Time) (h hush) {
	silences, err := silence.In(d.dirs.Daemon).Sweep(now)
	d.notices.fault("silences", "some are not in force", err)
	for _, s := range silences {
		if s.Incident != "" {
			h.acknowledgements = append(h.acknowledgements, s)
		} else {
			h.scopes = append(h.scopes, s.Scope)
		}
	}
	for _, w := range d.config.Alerts.Windows {
		if w.OpenAt(now.In(d.config.Alerts.Zone)) {
			h.scopes = append(h.scopes, w.Scope)
		}
	}
	var named []string
	for _, s := range h.scopes {
		named = append(named, cmp.Or(strings.Join(s.Observables, ", "), "the whole host"))
	}
	if slices.Sort(named); len(named) > 0 {
		d.notices.remark("silence", "no alerts for "+strings.Join(slices.Compact(named), "; ")+"; `envd silence --list` has the silences, and "+
			cmp.Or(d.config.Path, "envd.toml")+" the maintenance windows")
	} else {
		d.notices.remark("silence", "")
	}
	d.pauseLearning(now, h.scopes)
	return h
}

// paused gives the observables that are not to be learned. With pause and no names, that is all of them.
func (d *daemon) paused(scopes []silence.Scope) (names []string, pause bool) {
	for _, s := range scopes {
		if !s.PauseLearning {
			continue
		}
		if len(s.Observables) == 0 {
			return nil, true
		}
		names = append(names, slices.DeleteFunc(d.seriesNames(), func(name string) bool { return !s.Covers(name) })...)
	}
	slices.Sort(names)
	return slices.Compact(names), len(names) > 0
}

// pauseLearning makes the journal agree with the silences from now on, so that a rebuild skips the same samples.
// It drops the periods that the daemon added once their history is gone.
func (d *daemon) pauseLearning(now time.Time, scopes []silence.Scope) {
	names, pause := d.paused(scopes)
	oldest, _ := d.history.Bounds()
	wanted := store.Period{From: now, To: now.Add(pauseLease + d.config.Interval), Observables: names, Reason: reasonSilence}
	// Going backward, a removal moves none of the periods still to come.
	for i, p := range slices.Backward(d.journal.Periods()) {
		current := !p.From.After(now) && p.To.After(now)
		switch same := pause && current && slices.Equal(p.Observables, names); {
		case p.To.Before(oldest) && (p.Reason == reasonSilence || p.Reason == reasonReboot):
			d.journal.Remove(i)
		case p.Reason != reasonSilence:
		case same && p.To.Sub(now) > 2*d.config.Interval:
			pause = false
		case same:
			d.journal.Remove(i)
			wanted.From = p.From
		case current:
			if d.journal.Remove(i); p.From.Before(now) {
				p.To = now
				d.journal.Add(p)
			}
		}
	}
	if pause {
		d.journal.Add(wanted)
	}
}

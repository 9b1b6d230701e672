package archive

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"homeostat/envd/internal/alert/silence"
	"homeostat/envd/internal/store"
	"homeostat/internal/series"
)

const (
	// settleTime is how long after a boot the host is not itself.
	settleTime = 10 * time.Minute
	// clockSlack is how far a sample may be from its schedule before the clock counts as stepped.
	clockSlack = time.Minute
	// pauseLease is how far ahead a pause in learning is written to the journal. It is renewed
	// when it runs out and cut when the silence ends, so a job of unknown length costs few writes.
	pauseLease = time.Hour
)

// followClock keeps history and the models in step with a clock that may have been set.
func (a *Archive) followClock(s *Sample) {
	now := s.Time
	setAside, err := a.history.SetAsideFuture(now)
	if setAside {
		a.board.Logf("clock: history dated after %s was set aside in %s; it returns if the clock leaps past it", now.Format(time.DateTime), a.folder.Future())
	}
	recalled := false
	if err == nil {
		if recalled, err = a.history.RecallFuture(now); recalled {
			a.board.Logf("clock: it has leapt past the history that was set aside, which is now back")
		}
	}
	a.board.Fault("future", "history dated ahead of the clock could not be moved", err)
	// A model that has seen a far future has aged away all that it knew, and learns nothing earlier.
	if setAside || recalled || a.through.Sub(now) > store.FutureTolerance {
		a.pipeline.Unlearn()
		a.through = time.Time{}
		a.relearn("the clock has been set")
	}
	if a.round == nil || now.Sub(a.round.Time).Abs() > a.config.Interval+clockSlack {
		a.noteReboot(s)
	}
}

// noteReboot keeps the minutes after a boot from being learned, if there is a normal to spoil.
func (a *Archive) noteReboot(s *Sample) {
	boot, ok := s.BootTime()
	oldest, _ := a.history.Bounds()
	if !ok || oldest.IsZero() || !oldest.Before(boot) || s.Time.Sub(boot) >= settleTime {
		return
	}
	// The boot time that the kernel reports wanders by a second or so.
	end, periods := boot.Add(settleTime), a.journal.Periods()
	if !periods.At(s.Time).HasReboot() || !periods.At(end.Add(-5*time.Second)).HasReboot() {
		a.journal.Add(series.Period{From: boot, To: end, Reason: series.Reboot})
	}
}

// paused gives the observables that are not to be learned. With pause and no names, that is all of them.
func (a *Archive) paused(scopes []silence.Scope) (names []string, pause bool) {
	for _, s := range scopes {
		if !s.PauseLearning {
			continue
		}
		if len(s.Observables) == 0 {
			return nil, true
		}
		names = append(names, slices.DeleteFunc(a.pipeline.Names(), func(name string) bool { return !s.Covers(name) })...)
	}
	slices.Sort(names)
	return slices.Compact(names), len(names) > 0
}

// pauseLearning makes the journal agree with the silences from now on, so that a rebuild skips the same samples.
// It drops the periods that the daemon added once their history is gone.
func (a *Archive) pauseLearning(now time.Time, scopes []silence.Scope) {
	names, pause := a.paused(scopes)
	oldest, _ := a.history.Bounds()
	wanted := series.Period{From: now, To: now.Add(pauseLease + a.config.Interval), Observables: names, Reason: series.Silence}
	// Going backward, a removal moves none of the periods still to come.
	for i, p := range slices.Backward(a.journal.Periods()) {
		current := !p.From.After(now) && p.To.After(now)
		switch same := pause && current && slices.Equal(p.Observables, names); {
		case p.To.Before(oldest) && p.Reason != series.Forgotten && p.Reason != "":
			a.journal.Remove(i)
		case p.Reason != series.Silence:
		case same && p.To.Sub(now) > 2*a.config.Interval:
			pause = false
		case same:
			a.journal.Remove(i)
			wanted.From = p.From
		case current:
			if a.journal.Remove(i); p.From.Before(now) {
				p.To = now
				a.journal.Add(p)
			}
		}
	}
	if pause {
		a.journal.Add(wanted)
	}
}

// SetForgotten adds a period to the journal or removes it, and reports whether that was a change.
func (a *Archive) SetForgotten(p series.Period, forgotten bool) (changed bool, err error) {
	if !p.To.After(p.From) {
		return false, errors.New("the period ends before it starts")
	}
	err = a.locked(func() error {
		i := slices.IndexFunc(a.journal.Periods(), func(other series.Period) bool {
			return other.From.Equal(p.From) && other.To.Equal(p.To) && slices.Equal(other.Observables, p.Observables)
		})
		if _, newest := a.history.Bounds(); forgotten != (i >= 0) && !p.From.After(newest) {
			if err := a.folder.WithReserve(a.folder.Outdate); err != nil {
				return err
			}
			a.relearn(reasonChanged)
		}
		if changed = forgotten != (i >= 0); changed && forgotten {
			a.journal.Add(p)
		} else if changed {
			a.journal.Remove(i)
		}
		if err := a.journal.Save(); err != nil {
			return fmt.Errorf("the journal was not saved, so this will not outlast a restart: %w", err)
		}
		return nil
	})
	return changed, err
}

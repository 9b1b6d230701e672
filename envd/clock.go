package envd

import (
	"slices"
	"time"

	"homeostat/envd/internal/store"
	"homeostat/learn"
)

const (
	// settleTime is how long after a boot the host is not itself.
	settleTime   = 10 * time.Minute
	reasonReboot = "reboot"
	// clockSlack is how far a sample may be from its schedule before the clock counts as stepped.
	clockSlack = time.Minute
)

// followClock keeps history and the models in step with a clock that may have been set.
func (d *daemon) followClock(now time.Time) {
	setAside, err := d.history.SetAsideFuture(now)
	if setAside {
		d.logf("clock: history dated after %s was set aside in %s; it returns if the clock leaps past it", now.Format(time.DateTime), d.folder.Future())
	}
	recalled := false
	if err == nil {
		if recalled, err = d.history.RecallFuture(now); recalled {
			d.logf("clock: it has leapt past the history that was set aside, which is now back")
		}
	}
	d.notices.fault("future", "history dated ahead of the clock could not be moved", err)

	// A model that has seen a far future has aged away all that it knew, and learns nothing earlier.
	if setAside || recalled || d.through.Sub(now) > store.FutureTolerance {
		for _, s := range d.series {
			s.model = learn.New(s.rules.Learning)
		}
		d.through = time.Time{}
		d.relearn("the clock has been set")
	}
	if now.Sub(d.published.Time).Abs() > d.config.Interval+clockSlack {
		d.noteReboot(now)
	}
	if d.settling(now) {
		d.notices.remark("reboot", "the ten minutes after it are not learned, and nothing in them is anomalous")
	} else {
		d.notices.remark("reboot", "")
	}
}

// noteReboot keeps the minutes after a boot from being learned, if there is a normal to spoil.
func (d *daemon) noteReboot(now time.Time) {
	boot, ok := d.host.BootTime()
	oldest, _ := d.history.Bounds()
	if !ok || oldest.IsZero() || !oldest.Before(boot) || now.Sub(boot) >= settleTime {
		return
	}
	end := boot.Add(settleTime)
	// The boot time that the kernel reports wanders by a second or so.
	if !d.settling(now) || !d.settling(end.Add(-5*time.Second)) {
		d.journal.Add(store.Period{From: boot, To: end, Reason: reasonReboot})
	}
}

// settling reports whether t is just after a reboot.
func (d *daemon) settling(t time.Time) bool { return settling(d.journal.Periods(), t) }

func settling(periods store.Periods, t time.Time) bool {
	return slices.ContainsFunc(periods, func(p store.Period) bool {
		return p.Reason == reasonReboot && !t.Before(p.From) && t.Before(p.To)
	})
}

package rollout

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"homeostat/internal/text/plaintext"
)

const stateMetric = "homeostat_fleet_rollout"

// Run advances the hub's rollouts until ctx ends, and logs their events. While there is none under
// way, a look costs one stat.
func (d *Director) Run(ctx context.Context, every time.Duration, log func(message string)) {
	var (
		idle    fs.FileInfo
		told    = d.Awake
		trouble string
	)
	for {
		began := time.Now()
		if info, err := os.Lstat(d.file().Path()); err == nil && !sameVersion(info, idle) {
			r, err := d.Advance(ctx)
			if idle = nil; err == nil && !r.Active() && r.Unapplied == nil {
				idle = info
			}
			if err == nil {
				trouble = ""
			} else if err.Error() != trouble && ctx.Err() == nil && !errors.Is(err, errNone) {
				trouble = err.Error()
				log("rollout: " + trouble)
			}
			if r != nil && err == nil {
				told = r.tell(told, log)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(max(every, min(10*time.Since(began), 20*every))): // A step with thousands of hosts takes a tenth of a core.
		}
	}
}

// Metrics says for Prometheus how the latest rollout stands. It is empty if there is none that can be read.
func (d *Director) Metrics() string {
	r, err := d.read()
	if err != nil {
		return ""
	}
	var t writer
	t.Linef("# HELP %s 1 for the state of the latest rollout.", stateMetric)
	t.Linef("# TYPE %s gauge", stateMetric)
	for _, state := range []State{Running, Halted, Done, RolledBack, Aborted} {
		value := 0
		if state == r.State {
			value = 1
		}
		t.Linef("%s{state=%q} %d", stateMetric, state, value)
	}
	return t.String()
}

// tell logs the events after told, and returns the time of the last.
func (r *Rollout) tell(told time.Time, log func(string)) time.Time {
	last := told
	for _, e := range r.Events {
		if e.Time.After(told) {
			log(plaintext.Safe("rollout " + r.Name + ": " + e.Text))
			last = e.Time
		}
	}
	return last
}

func sameVersion(a, b fs.FileInfo) bool {
	return b != nil && os.SameFile(a, b) && a.ModTime().Equal(b.ModTime())
}

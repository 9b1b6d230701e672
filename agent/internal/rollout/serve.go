package rollout

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"homeostat/internal/plaintext"
)

// Run advances the hub's rollouts until ctx ends, and logs their turns. While there is none under
// way, a look costs one stat.
func (d *Director) Run(ctx context.Context, every time.Duration, log func(message string)) {
	ticker := time.NewTicker(every)
	defer ticker.Stop()
	var (
		idle    fs.FileInfo
		told    = d.Awake
		trouble string
	)
	for {
		if info, err := os.Lstat(d.file().Path()); err == nil && !sameVersion(info, idle) {
			r, err := d.Advance(ctx)
			if idle = nil; err == nil && !r.Active() && r.Owed == nil {
				idle = info
			}
			if err == nil {
				trouble = ""
			} else if err.Error() != trouble && ctx.Err() == nil && !errors.Is(err, ErrNone) {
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
		case <-ticker.C:
		}
	}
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

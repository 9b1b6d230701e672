package agent

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"homeostat/agent/internal/engine"
	"homeostat/agent/internal/engine/order"
	"homeostat/agent/internal/engine/response"
	"homeostat/agent/internal/lang/policy"
	"homeostat/agent/internal/schedule"
	"homeostat/internal/class/hostclass"
	"homeostat/internal/state/statedir"
)

// ErrNoPolicy means that the scheduler's policy is broken, and that it has no good copy.
var ErrNoPolicy = schedule.ErrNoPolicy

// ScheduledRun is one run that the scheduler made.
type ScheduledRun = schedule.Run

// ScheduleOptions say what the scheduler runs, and how.
type ScheduleOptions struct {
	// Policy is as in RunOptions. The update.conf beside a cfagent.conf is run first.
	Policy string
	Dirs   statedir.Dirs
	// Program is `envagent`, with any flag that it needs to find Dirs.
	Program          []string
	Defined, Negated []string
	Inform, NoSplay  bool
	// Once makes one run, whatever the time, and returns.
	Once bool
	// A value on Reload has the policy read again.
	Reload <-chan os.Signal
	// Log is given messages for the administrator, and Done each finished run. Both may be called
	// from several goroutines at once.
	Log  func(message string)
	Done func(ScheduledRun)
}

// Schedule runs a policy at the times that it asks for, and when an anomaly that it names begins,
// until ctx ends.
func Schedule(ctx context.Context, o ScheduleOptions) error {
	path, _ := policy.Find(o.Policy)
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	defined := append([]string{"from_cfexecd", "scheduled_run"}, o.Defined...)
	command := append(slices.Clone(o.Program), "run", "--no-splay", "--file", path,
		"--define", strings.Join(defined, ","), "--negate", strings.Join(o.Negated, ","))
	if o.Inform {
		command = append(command, "--inform")
	}
	scheduler, err := schedule.New(ctx, schedule.Config{
		Policy: path, Dirs: o.Dirs, Command: command, Update: filepath.Base(path) == policy.MainName,
		Host: hostclass.Local().Name, NoSplay: o.NoSplay, Now: time.Now, Log: o.Log, Done: o.Done,
		Env: func() policy.Env {
			now := time.Now()
			// Each run tells of any trouble with the surroundings.
			around := engine.Surroundings{Dirs: o.Dirs, Policy: path, Defined: defined, Negated: o.Negated, Started: now, Seed: order.NewSeed(), Warn: func(string) {}}
			return around.Observe(now).Env
		},
	})
	if errors.Is(err, ErrNoPolicy) { // The service manager starts it again and again, and countermeasures must still end.
		u := UndoOptions{Dirs: o.Dirs, Out: io.Discard, Warn: o.Log}
		_, trouble := u.takeBack(ctx, func(r *response.Response) bool { return r.Due(time.Now()) }, true)
		err = errors.Join(err, trouble)
	}
	if err != nil {
		return err
	}
	if o.Once {
		return scheduler.Once(ctx)
	}
	return scheduler.Serve(ctx, o.Reload)
}

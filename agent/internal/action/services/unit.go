package services

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
)

// unitState has a unit's properties, as org.freedesktop.systemd1(5) lists them.
type unitState struct {
	// id is the unit's own name, where the rule may have used an alias.
	id string
	// load, active and sub are its LoadState, ActiveState and SubState.
	load, active, sub string
	// kind is a service's Type, and result is how it last ended.
	kind, result string
	// invocation is new at each start.
	invocation string
	// restarts counts those that systemd has made since the unit was last started on request.
	restarts int
	// activeFor is the time since it last became active.
	activeFor time.Duration
	// fragment and dropIns are the files that systemd read, and outdated is true if it has noticed a change to them.
	fragment string
	dropIns  []string
	outdated bool
	// wantedBy are the units that start it with themselves, and triggers the sockets, timers and paths that start it on demand.
	wantedBy, triggers []string
}

func askSystemd(ctx context.Context, host *rule.Host, args ...string) (command.Result, error) {
	result, err := host.Query(ctx, command.Spec{Args: append([]string{"systemctl"}, args...), Timeout: time.Minute})
	if err != nil && ctx.Err() == nil {
		err = fmt.Errorf("services needs systemd: %w", err)
	}
	return result, err
}

// show returns properties of a unit or, without one, of systemd itself.
func show(ctx context.Context, host *rule.Host, names string, unit ...string) (map[string]string, error) {
	result, err := askSystemd(ctx, host, append([]string{"show", "--property=" + names}, unit...)...)
	if err != nil {
		return nil, err
	}
	properties := map[string]string{}
	for line := range strings.Lines(result.Stdout) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		properties[name] = value
	}
	if result.ExitCode != 0 || len(unit) > 0 && properties["ActiveState"] == "" {
		return nil, fmt.Errorf("systemd gave no state (exit status %d): %s", result.ExitCode, strings.TrimSpace(result.Stderr))
	}
	return properties, nil
}

func observe(ctx context.Context, host *rule.Host, unit string) (unitState, error) {
	p, err := show(ctx, host, "Id,LoadState,ActiveState,SubState,Type,Result,InvocationID,NRestarts,ActiveEnterTimestampMonotonic,"+
		"FragmentPath,DropInPaths,NeedDaemonReload,WantedBy,RequiredBy,UpheldBy,TriggeredBy", unit)
	restarts, _ := strconv.Atoi(p["NRestarts"]) // Only a service has any.
	return unitState{
		id: cmp.Or(p["Id"], unit), load: p["LoadState"], active: p["ActiveState"], sub: p["SubState"],
		kind: p["Type"], result: p["Result"], invocation: p["InvocationID"], restarts: restarts,
		activeFor: age(p["ActiveEnterTimestampMonotonic"]),
		fragment:  p["FragmentPath"], dropIns: strings.Fields(p["DropInPaths"]), outdated: p["NeedDaemonReload"] == "yes",
		wantedBy: strings.Fields(p["WantedBy"] + " " + p["RequiredBy"] + " " + p["UpheldBy"]), triggers: strings.Fields(p["TriggeredBy"]),
	}, err
}

// age takes one of systemd's monotonic timestamps, in microseconds. One that is not set stands for the boot.
func age(timestamp string) time.Duration {
	then, _ := strconv.ParseInt(timestamp, 10, 64)
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // It fails only for a clock that does not exist.
	return time.Duration(now.Nano()) - time.Duration(then)*time.Microsecond
}

func (s unitState) running() bool {
	return s.active == "active" || s.active == "reloading" || s.active == "refreshing"
}

func (s unitState) stopped() bool { return s.active == "inactive" || s.active == "failed" }

// crashed is true while systemd waits to start a service that has ended by itself.
func (s unitState) crashed() bool { return strings.Contains(s.sub, "auto-restart") }

// trouble says how a unit that should be running is not.
func (s unitState) trouble(unit string) error {
	switch {
	case s.crashed():
		return fmt.Errorf("%s keeps ending, and systemd is waiting to restart it (see systemctl status %[1]s)", unit)
	case s.active == "inactive":
		return fmt.Errorf("%s is inactive: it has ended, or a condition kept it from starting (see systemctl status %[1]s)", unit)
	}
	return fmt.Errorf("%s is %s (see systemctl status %[1]s)", unit, s.active)
}

// needs reports whether systemctl has to be given start, stop, restart or reload. The error is for one that cannot work.
func (s unitState) needs(verb string) (bool, error) {
	switch {
	case verb == "stop":
		return !s.stopped(), nil
	case verb == "start" && (s.running() || s.active == "activating" && !s.crashed()):
		return false, nil
	case verb == "reload" && s.load != "not-found":
		return !s.stopped(), nil
	}
	return true, s.unusable()
}

// unusable says why a unit can be neither started nor enabled, or is nil.
func (s unitState) unusable() error {
	switch s.load {
	case "not-found":
		return plan.AbsentError("there is no such unit; check the name, or install its package first")
	case "masked":
		return errors.New("it is masked; run systemctl unmask if it should not be")
	}
	return nil
}

// definitionChanged reports whether the unit's files differ from those that systemd has read. NeedDaemonReload
// alone misses a file that was copied with its old date, and a new one in /etc that overrides the package's.
func (s unitState) definitionChanged(ctx context.Context, host *rule.Host) (bool, error) {
	if s.outdated {
		return true, nil
	}
	paths := append(slices.Clone(s.dropIns), s.fragment)
	for _, folder := range []string{"/etc/systemd/system/", "/run/systemd/system/"} {
		if paths = append(paths, folder+s.id); s.fragment != "" {
			paths = append(paths, folder+filepath.Base(s.fragment))
		}
	}
	var latest time.Time
	for _, path := range paths {
		if file, err := host.FS.Stat(path); err == nil && file.Exists() && file.Ctime.After(latest) {
			latest = file.Ctime
		}
	}
	if latest.IsZero() {
		return false, nil
	}
	p, err := show(ctx, host, "UnitsLoadStartTimestampMonotonic,UnitsLoadTimestampMonotonic")
	loadedFor := min(age(p["UnitsLoadStartTimestampMonotonic"]), age(p["UnitsLoadTimestampMonotonic"]))
	return time.Since(latest) < loadedFor, err
}

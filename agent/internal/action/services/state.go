package services

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"homeostat/agent/internal/command"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
)

// state has a unit's LoadState, ActiveState and UnitFileState, as org.freedesktop.systemd1(5) lists them.
type state struct {
	load, active, file string
	// outdated is true if its unit file has changed since systemd read it.
	outdated bool
}

func observe(ctx context.Context, host *rule.Host, unit string) (state, error) {
	result, err := host.Query(ctx, command.Spec{
		Args:    []string{"systemctl", "show", "--property=LoadState,ActiveState,UnitFileState,NeedDaemonReload", unit},
		Timeout: time.Minute,
	})
	if err != nil {
		return state{}, fmt.Errorf("services needs systemd: %w", err)
	}
	properties := map[string]string{}
	for line := range strings.Lines(result.Stdout) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		properties[name] = value
	}
	if result.ExitCode != 0 || properties["ActiveState"] == "" {
		return state{}, fmt.Errorf("systemd gave no state for %s (exit status %d): %s", unit, result.ExitCode, strings.TrimSpace(result.Stderr))
	}
	return state{properties["LoadState"], properties["ActiveState"], properties["UnitFileState"], properties["NeedDaemonReload"] == "yes"}, nil
}

// needs reports whether systemctl has to be given the verb. The error is for one that cannot work.
func (s state) needs(verb string) (bool, error) {
	stopped := s.active == "inactive" || s.active == "failed"
	switch {
	case verb == "stop":
		return !stopped, nil
	case verb == "disable":
		return s.file == "enabled", nil
	case verb == "start" && !stopped && s.active != "deactivating":
		return false, nil
	case s.load == "not-found":
		return false, plan.AbsentError("there is no such unit; check the name, or install its package first")
	case verb == "reload":
		return !stopped, nil
	case s.load == "masked":
		return false, errors.New("it is masked; run systemctl unmask if it should not be")
	case verb == "enable":
		// The other states, such as static, are of units that have nothing to enable.
		return s.file == "disabled" || s.file == "enabled-runtime" || strings.HasPrefix(s.file, "linked"), nil
	}
	return true, nil
}

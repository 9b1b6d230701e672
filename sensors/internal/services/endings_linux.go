package services

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"homeostat/internal/text/plaintext"
	"homeostat/internal/unprivileged"
	"homeostat/sensors/internal/sensing"
)

const (
	// endingTries is in how many samples a manager is asked why a service is down. It may still be stopping it, or be slow to answer.
	endingTries = 10
	// systemctlPatience bounds the delay to a sample in which a unit went down.
	systemctlPatience = 2 * time.Second
)

// explainEndings tells a stop from a crash, for the services that have just gone down. A cgroup ends in the same way for both.
func explainEndings(ctx context.Context, round sensing.Round, all []*service) {
	var units map[string]*service
	for _, svc := range all {
		switch {
		case svc.down == 0:
			svc.ending = nil
		case svc.down > endingTries || svc.ending != nil || svc.Job || svc.removed:
		case svc.Origin == unit:
			if units == nil {
				units = map[string]*service{}
			}
			units[svc.Name+".service"] = svc
		case svc.Origin == container && svc.Anchor != "":
			var saved dockerState
			decode(round, svc.Anchor+"/config.v2.json", &saved)
			svc.ending = saved.ending()
		}
	}
	if len(units) > 0 && exists(round.Path("run/systemd/system")) {
		for name, ending := range unitEndings(showUnits(ctx, round, slices.Sorted(maps.Keys(units)))) {
			if svc := units[name]; svc != nil {
				svc.ending = ending
			}
		}
	}
}

func (s dockerState) ending() []string {
	switch state := s.State; {
	case state.ExitCode == nil || state.Running && !state.Restarting:
		return nil
	case s.HasBeenManuallyStopped:
		return []string{"Docker says that it was stopped on request"}
	case state.OOMKilled:
		return []string{"Docker says that it ran out of memory"}
	}
	return []string{fmt.Sprint("Docker says that it exited with status ", *s.State.ExitCode)}
}

// showUnits asks systemd, which keeps a unit's result in no file. Any user may ask. It gives nothing if there is no answer in time.
func showUnits(ctx context.Context, round sensing.Round, names []string) string {
	ctx, cancel := context.WithTimeout(ctx, min(systemctlPatience, round.Budget/2))
	defer cancel()
	program := round.Path("usr/bin/systemctl")
	if !exists(program) {
		program = round.Path("bin/systemctl")
	}
	cmd := unprivileged.Command(ctx, program, append([]string{"show", "--property=Id,ActiveState,Result,ExecMainCode,ExecMainStatus", "--"}, names...)...)
	output := &plaintext.Capped{Limit: 256 << 10}
	cmd.Stdout, cmd.Env = output, append(cmd.Env, "SYSTEMD_IGNORE_CHROOT=1") // From a container, the daemon has entered the host's root.
	if unprivileged.Start(cmd) != nil || unprivileged.Wait(cmd) != nil {
		return ""
	}
	return string(output.Text)
}

// unitEndings reads what `systemctl show` prints: KEY=VALUE lines in any order, and an empty line between units.
func unitEndings(shown string) map[string][]string {
	const exited, killed, dumped = "1", "2", "3" // The codes of waitid(2).
	endings := map[string][]string{}
	for block := range strings.SplitSeq(shown, "\n\n") {
		property := map[string]string{}
		for line := range strings.SplitSeq(block, "\n") {
			name, value, _ := strings.Cut(line, "=")
			property[name] = value
		}
		result, code := property["Result"], property["ExecMainCode"]
		status, _ := strconv.Atoi(property["ExecMainStatus"])
		text := "systemd says that it failed (" + result + ")"
		switch {
		case result == "success" && property["ActiveState"] == "inactive":
			text = "systemd saw no failure: it was stopped, or exited cleanly"
		case result == "success" || result == "":
			continue
		case code == exited && status != 0:
			text += fmt.Sprint(", with exit status ", status)
		case (code == killed || code == dumped) && unix.SignalName(unix.Signal(status)) != "":
			text += ", by " + unix.SignalName(unix.Signal(status))
		}
		endings[property["Id"]] = []string{text}
	}
	return endings
}

package services

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/host/selection"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
	"homeostat/internal/proc"
)

// throttle holds a unit's use of the host down for a time, through systemd's resource controls.
type throttle struct {
	unit   string
	limits []limit
}

// limit is one property of systemd.resource-control(5).
type limit struct {
	property string
	// most is in percent of one processor, in bytes, or in bytes a second on the disk that holds path.
	most float64
	path string
}

const cpuQuota = "CPUQuota"

func readThrottle(r *rule.Reader) rule.Action {
	t := throttle{unit: r.Rule.Subject.Text}
	if actions := r.All("action"); len(actions) > 1 {
		r.Fail(actions[1], "throttle cannot be joined to another action", "give it a rule of its own")
	}
	if v, ok := r.Value("cpu"); ok {
		v.Text = strings.TrimSuffix(v.Text, "%")
		t.limits = append(t.limits, limit{property: cpuQuota, most: float64(r.Number(v, "cpu", 1, 1, 100_000))})
	}
	if v, ok := r.Value("memory"); ok {
		t.limits = append(t.limits, limit{property: "MemoryHigh", most: readBytes(r, v, "memory")})
	}
	if v, ok := r.Value("io"); ok {
		most, path := readBytes(r, v, "io"), "/"
		if disk, ok := r.Value("disk"); ok {
			path = r.Path(disk)
		}
		t.limits = append(t.limits, limit{"IOReadBandwidthMax", most, path}, limit{"IOWriteBandwidthMax", most, path})
	}
	if len(t.limits) == 0 {
		r.Fail(rule.Value{Place: r.Rule.Place}, "action=throttle needs a limit", "add cpu=20%, memory=500m or io=10m")
	}
	return t
}

func readBytes(r *rule.Reader, v rule.Value, what string) float64 {
	size, ok := selection.ParseSize(v.Text, 1)
	if !ok || size < 64<<10 {
		r.Fail(v, fmt.Sprintf("%s cannot be %q", what, v.Text), "give a size of 64k or more, as in 500m")
	}
	return float64(size)
}

// IsTemporary implements rule.Temporary.
func (throttle) IsTemporary() bool { return true }

func (t throttle) Plan(ctx context.Context, host *rule.Host) (rule.Branch, error) {
	now, err := observe(ctx, host, t.unit)
	if err == nil {
		err = now.unusable()
	}
	if err != nil {
		return rule.Unknown, fmt.Errorf("cannot throttle %s: %w", t.unit, err)
	}
	for _, l := range t.limits {
		before, err := l.present(ctx, host, now.id)
		if err != nil {
			return rule.Unknown, fmt.Errorf("cannot throttle %s: %w", t.unit, err)
		}
		if slices.ContainsFunc(before, func(old limit) bool { return old.path == l.path && old.most <= l.most }) {
			continue // A throttle never loosens.
		}
		host.Submit(plan.Step{Object: t.unit, Changes: []plan.Change{setProperties(now.id, l.assignment())}, Undo: l.undo(host, now.id, before)})
	}
	return rule.ByChange, nil
}

// setProperties lasts until a reboot at most.
func setProperties(unit string, assignments ...string) plan.Run {
	return systemctl(append([]string{"set-property", "--runtime", unit}, assignments...)...)
}

func (l limit) assignment() string {
	most := strconv.FormatFloat(l.most, 'f', -1, 64)
	if l.property == cpuQuota {
		most += "%"
	}
	return l.property + "=" + strings.TrimSpace(l.path+" "+most)
}

// present returns the unit's limits of this property: none, one, or one for each disk.
func (l limit) present(ctx context.Context, host *rule.Host, unit string) (limits []limit, err error) {
	shown := strings.Replace(l.property, cpuQuota, "CPUQuotaPerSecUSec", 1)
	result, err := askSystemd(ctx, host, "show", "--property="+shown, unit)
	if err != nil || result.ExitCode != 0 {
		return nil, cmp.Or(err, fmt.Errorf("systemd did not give %s: %s", shown, strings.TrimSpace(result.Stderr)))
	}
	for line := range strings.Lines(result.Stdout) {
		value, ok := strings.CutPrefix(strings.TrimSpace(line), shown+"=")
		if !ok || value == "" || strings.HasSuffix(value, "infinity") {
			continue
		}
		old := limit{property: l.property}
		if l.property == cpuQuota { // It is processor time in each second, as in "1min 4s".
			var quota time.Duration
			quota, err = time.ParseDuration(strings.NewReplacer("min", "m", " ", "").Replace(value))
			old.most = float64(quota/(100*time.Microsecond)) / 100
		} else {
			space := strings.LastIndexByte(value, ' ')
			old.path = value[:max(space, 0)]
			old.most, err = strconv.ParseFloat(value[space+1:], 64)
		}
		if err != nil {
			return nil, fmt.Errorf("%s is %q, which could not be restored", shown, value)
		}
		limits = append(limits, old)
	}
	return limits, nil
}

// undo restores the old values. It also removes the drop-in that set-property makes, which would otherwise
// override later changes to the unit's own files.
func (l limit) undo(host *rule.Host, unit string, before []limit) plan.Undo {
	assignments := []string{l.property + "="}
	for _, old := range before {
		assignments = append(assignments, old.assignment())
	}
	undo := plan.Undo{Key: unit + " " + l.property, Boot: proc.BootID(host.FS.Root), Commands: []command.Spec{setProperties(unit, assignments...).Command}}
	dropIn := "/run/systemd/system.control/" + unit + ".d/50-" + l.property + ".conf"
	if file, err := host.FS.Lstat(dropIn); err == nil && !file.Exists() {
		undo.Commands = append(undo.Commands, command.Spec{Args: []string{"rm", "-f", dropIn}}, systemctl("daemon-reload").Command)
	}
	return undo
}

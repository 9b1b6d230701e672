package proc

import (
	"regexp"
	"slices"
	"strings"
)

// containerGroup is how Docker, Podman, containerd and CRI-O name a control group, under systemd or without it.
var containerGroup = regexp.MustCompile(`^(?:[a-z-]+-)?([0-9a-f]{12})[0-9a-f]{52}(?:\.scope)?$`)

// UnitOf returns the container, or else the innermost systemd unit, in the text of /proc/PID/cgroup.
func UnitOf(cgroups string) (unit string) {
	for line := range strings.Lines(cgroups) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		groups := strings.Split(fields[len(fields)-1], "/")
		for i, group := range groups {
			if name, ok := strings.CutPrefix(group, "lxc.payload."); ok {
				return "container " + name
			}
			if group == "lxc" && i+1 < len(groups) {
				return "container " + groups[i+1]
			}
			if len(group) < 64 {
				continue
			}
			if match := containerGroup.FindStringSubmatch(group); match != nil {
				return "container " + match[1]
			}
		}
		for _, group := range slices.Backward(groups) {
			if strings.HasSuffix(group, ".service") || strings.HasSuffix(group, ".scope") {
				unit = group
				break
			}
		}
	}
	return unit
}

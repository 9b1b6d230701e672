package proc

import (
	"regexp"
	"slices"
	"strings"
)

// containerGroup is how Docker, Podman, containerd and CRI-O name a control group, under systemd or without it.
// The form SLICE:RUNTIME:ID is a name for systemd that a runtime without it has taken for a path.
var containerGroup = regexp.MustCompile(`^(?:(?:docker|libpod|libpod-payload|cri-containerd|crio|nerdctl)-|[^:]+\.slice:[a-z-]+:)?([0-9a-f]{64})(?:\.scope)?$`)

// ContainerID returns that of the container whose control group has this name, or nothing.
func ContainerID(group string) string {
	if len(group) >= 64 {
		if match := containerGroup.FindStringSubmatch(group); match != nil {
			return match[1]
		}
	}
	return ""
}

// UnitOf returns the container, or else the innermost systemd unit, in the text of /proc/PID/cgroup.
func UnitOf(cgroups string) (unit string) {
	for line := range strings.Lines(cgroups) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		groups := strings.Split(fields[len(fields)-1], "/")
		for i, group := range groups {
			if name, ok := strings.CutPrefix(group, "lxc.payload."); ok {
				return "container " + name
			}
			if (group == "lxc" || group == "lxc.payload") && i+1 < len(groups) {
				return "container " + groups[i+1]
			}
			// Podman keeps a container that a service runs within that service.
			if strings.HasPrefix(group, "libpod-payload-") && ServiceOf(line) != "" {
				return ServiceOf(line)
			}
			if id := ContainerID(strings.Replace(group, "-conmon-", "-", 1)); id != "" {
				return "container " + id[:12]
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

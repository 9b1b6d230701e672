package proc

import "strings"

// ServiceOf returns the service of the system's own manager in the text of /proc/PID/cgroup, or nothing. A user's
// units do not count, since any user can give one the name of a system's.
func ServiceOf(cgroups string) string {
	for line := range strings.Lines(cgroups) {
		_, path, _ := strings.Cut(strings.TrimSpace(line), ":/")
		for group := range strings.SplitSeq(path, "/") {
			if strings.HasSuffix(group, ".service") && !strings.HasPrefix(group, "user@") {
				return strings.TrimPrefix(group, "_") // systemd guards a name that could be taken for a controller's.
			} else if !strings.HasSuffix(group, ".slice") {
				break
			}
		}
	}
	return ""
}

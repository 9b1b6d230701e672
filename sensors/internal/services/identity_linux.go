package services

import (
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"homeostat/internal/proc"
	"homeostat/internal/text/plaintext"
	"homeostat/sensors/internal/sensing"
)

// unitName returns that of a service of the system's own manager, or nothing. A user's manager lasts only as long as sessions do.
func unitName(cgroup string) string {
	folder, name := path.Split(cgroup)
	if name, ok := strings.CutPrefix(name, "openrc."); ok && folder == "/" {
		return name
	}
	name, ok := strings.CutSuffix(name, ".service")
	if !ok || strings.HasPrefix(name, "user@") || strings.Count(folder, ".slice/") != strings.Count(folder, "/")-1 {
		return ""
	}
	return strings.TrimPrefix(name, "_") // systemd guards a name that could be taken for a controller's.
}

func lxcName(cgroup string) string {
	for _, prefix := range []string{"/lxc.payload.", "/lxc.payload/", "/lxc/"} {
		if name, ok := strings.CutPrefix(cgroup, prefix); ok {
			return name
		}
	}
	return ""
}

func isService(cgroup string) bool {
	return unitName(cgroup) != "" || proc.ContainerID(path.Base(cgroup)) != "" || lxcName(cgroup) != ""
}

// mayHoldServices is false for sessions and other units. Rootless containers are under a user's manager, and
// those of Podman's Quadlet within its services.
func mayHoldServices(cgroup string) bool {
	kind := path.Ext(cgroup)
	return kind == ".service" && strings.Contains(cgroup, "/user@") || !slices.Contains([]string{".scope", ".service", ".mount", ".socket", ".swap"}, kind)
}

// identity is what a cgroup belongs to.
type identity struct {
	key
	// unit is what proc.UnitOf says of its processes.
	unit string
	// replica tells apart the containers of one service that run side by side.
	replica string
	// anchor is a container's; see record.
	anchor string
	// guessed is true for a container that is named after its command, since no runtime's files name it.
	guessed bool
	// selfDeleting is true for a container that was run with --rm. detached is if nothing is known to wait for its end.
	selfDeleting, detached bool
}

// namer names cgroups from the files that the runtimes keep. It serves one sample.
type namer struct {
	round sensing.Round
	files *files
	// podLogs has the names of the kubelet's links, by container ID, once they are needed.
	podLogs map[string]string
}

// identify names a cgroup under root. first finds its oldest process, if it has one. Without a name it is no service.
func (n *namer) identify(root, cgroup string, first func() *process) identity {
	if name := unitName(cgroup); name != "" {
		return identity{key: key{unit, name}}
	}
	if name := lxcName(cgroup); name != "" {
		return identity{key: key{container, name}}
	}
	return n.container(root, cgroup, first)
}

// transientUnits holds the files of units that were made by a call, as by systemd-run.
const transientUnits = "/run/systemd/transient"

var unitFolders = []string{
	transientUnits, "/etc/systemd/system", "/run/systemd/system", "/run/systemd/generator", "/usr/local/lib/systemd/system",
	"/usr/lib/systemd/system", "/lib/systemd/system", "/run/systemd/generator.late",
}

// enablingFolders are where systemctl enables a unit, for good or until the next boot, and where generators do, as
// for PostgreSQL's clusters and Quadlet's containers.
var enablingFolders = []string{"/etc/systemd/system", "/run/systemd/system", "/run/systemd/generator"}

// enables reports whether a path is that of a link by which another unit starts this one.
func enables(link string) bool {
	return slices.Contains([]string{".wants", ".requires", ".upholds"}, path.Ext(path.Dir(link)))
}

// unitAnchor returns the link that enables a unit, so that disabling it counts as removal, or else its file.
// installed is false for what may be made by the thousand: transient units, and instances that nobody enabled.
func unitAnchor(round sensing.Round, cgroup string) (anchor string, installed bool) {
	name := strings.TrimPrefix(path.Base(cgroup), "_")
	if script, ok := strings.CutPrefix(name, "openrc."); ok {
		return "/etc/init.d/" + script, true
	}
	for _, folder := range enablingFolders {
		targets, _ := os.ReadDir(round.Path(folder))
		for _, target := range targets {
			if link := path.Join(folder, target.Name(), name); enables(link) && exists(round.Path(link)) {
				return link, true
			}
		}
	}
	for _, folder := range unitFolders {
		if exists(round.Path(folder, name)) {
			return folder + "/" + name, folder != transientUnits
		}
	}
	return "", false
}

// onDemand is in the file of a unit that ends when its work is done.
var onDemand = regexp.MustCompile(`(?m)^\s*(Type\s*=\s*(oneshot|dbus)\s*$|BusName\s*=)`)

// isJob reports whether a unit that nobody enabled is started by a timer, a socket, a path or a call, and so is meant to end.
func isJob(round sensing.Round, cgroup, anchor string) bool {
	if enables(anchor) {
		return false
	}
	name := strings.TrimSuffix(strings.TrimPrefix(path.Base(cgroup), "_"), ".service")
	if template, _, ok := strings.Cut(name, "@"); ok {
		name = template + "@"
	}
	return slices.ContainsFunc(unitFolders, func(folder string) bool {
		text, _ := plaintext.ReadFile(round.Path(folder, name+".service"), 1<<20)
		return onDemand.Match(text) || slices.ContainsFunc([]string{".timer", ".socket", ".path"}, func(trigger string) bool {
			return exists(round.Path(folder, name+trigger))
		})
	})
}

// anchored reports whether an anchor is still there. A link to a unit whose package has gone is not.
func anchored(round sensing.Round, anchor string) bool {
	_, err := os.Stat(round.Path(anchor))
	return !os.IsNotExist(err) && !slices.ContainsFunc(enablingFolders, func(folder string) bool {
		target, _ := os.Readlink(round.Path(folder, path.Base(anchor)))
		return target == os.DevNull // It is masked.
	})
}

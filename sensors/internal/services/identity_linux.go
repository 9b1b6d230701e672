package services

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"homeostat/internal/text/plaintext"
	"homeostat/sensors/internal/sensing"
)

var (
	// containerGroup is how Docker, Podman, containerd and CRI-O name a cgroup, under systemd or without it.
	containerGroup = regexp.MustCompile(`^(?:(?:docker|libpod|cri-containerd|crio|nerdctl)-)?([0-9a-f]{64})(?:\.scope)?$`)
	// generated is what Kubernetes adds to the name of a workload for a pod: five letters of an alphabet
	// without vowels, after a Deployment's hash or a CronJob's time.
	generated = regexp.MustCompile(`(?:-[bcdfghjklmnpqrstvwxz2456789]{6,10}|-\d{8})?-[bcdfghjklmnpqrstvwxz2456789]{5}$`)
	// escaped is a byte in a unit's name, such as \x2d.
	escaped = regexp.MustCompile(`\\x[0-9a-f]{2}`)
)

// containerID returns that of a cgroup, or nothing.
func containerID(name string) string {
	if len(name) >= 64 {
		if match := containerGroup.FindStringSubmatch(name); match != nil {
			return match[1]
		}
	}
	return ""
}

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
	if name, ok := strings.CutPrefix(cgroup, "/lxc.payload."); ok {
		return name
	} else if name, ok := strings.CutPrefix(cgroup, "/lxc/"); ok {
		return name
	}
	return ""
}

func isService(cgroup string) bool {
	return unitName(cgroup) != "" || containerID(path.Base(cgroup)) != "" || lxcName(cgroup) != ""
}

// mayHoldServices is false for sessions and other units. Rootless containers are under a user's manager.
func mayHoldServices(name string) bool {
	return strings.HasPrefix(name, "user@") || !slices.Contains([]string{".scope", ".service", ".mount", ".socket", ".swap"}, path.Ext(name))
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
		return identity{key: key{unit, escaped.ReplaceAllStringFunc(name, func(code string) string {
			value, _ := strconv.ParseUint(code[2:], 16, 8)
			return string(rune(value))
		})}}
	}
	if name := lxcName(cgroup); name != "" {
		return identity{key: key{container, name}}
	}
	id := containerID(path.Base(cgroup))
	if strings.Contains(cgroup, "kubepods") {
		// A pod's cgroup stays while its containers crash, and goes when the pod is deleted.
		// Its sandbox has no log, and so no name.
		found := n.kubernetes(id)
		found.anchor, _ = filepath.Rel(n.round.Root, root+path.Dir(cgroup))
		found.anchor, found.guessed = "/"+found.anchor, found.name == ""
		return found
	}
	if found := n.docker(id); found.name != "" {
		return found
	}
	if p := first(); p != nil {
		if found := n.podman(id, p.parent); found.name != "" {
			return found
		}
		return identity{key: key{container, p.name}, replica: id, guessed: true}
	}
	return identity{guessed: true}
}

// kubernetes goes by the link POD_NAMESPACE_CONTAINER-ID.log, which the kubelet makes whatever the runtime.
func (n *namer) kubernetes(id string) identity {
	if n.podLogs == nil {
		n.podLogs = map[string]string{}
		links, _ := os.ReadDir(n.round.Path("var/log/containers"))
		for _, link := range links {
			name := strings.TrimSuffix(link.Name(), ".log")
			if i := strings.LastIndexByte(name, '-'); i > 0 {
				n.podLogs[name[i+1:]] = name[:i]
			}
		}
	}
	parts := strings.Split(n.podLogs[id], "_")
	if len(parts) != 3 {
		return identity{}
	}
	pod, namespace, name := parts[0], parts[1], parts[2]
	names := slices.Compact([]string{generated.ReplaceAllString(pod, ""), name})
	return identity{key: key{container, namespace + "/" + strings.Join(names, "/")}, replica: pod}
}

func (n *namer) docker(id string) identity {
	var daemon struct {
		Root string `json:"data-root"`
	}
	n.decode("/etc/docker/daemon.json", &daemon)
	for _, root := range []string{cmp.Or(daemon.Root, "/var/lib/docker"), "/var/snap/docker/common/var-lib-docker"} {
		var saved struct {
			Name   string
			Config struct{ Labels map[string]string }
		}
		folder := path.Join(root, "containers", id)
		if n.decode(folder+"/config.v2.json", &saved); saved.Name != "" {
			// The name of a swarm's container ends with the ID of its task.
			name := cmp.Or(saved.Config.Labels["com.docker.swarm.service.name"], strings.TrimPrefix(saved.Name, "/"))
			return identity{key: key{container, name}, replica: id, anchor: folder}
		}
	}
	return identity{}
}

// decode leaves into as it is if the file cannot be read: the container is then named in another way.
func (n *namer) decode(file string, into any) {
	if text, err := plaintext.ReadFile(n.round.Path(file), 4<<20); err == nil {
		_ = json.Unmarshal(text, into)
	}
}

// podman goes by the arguments of conmon, the parent of a container's first process, with or without root.
func (n *namer) podman(id string, parent int) identity {
	words := bytes.Split(n.files.read(n.round.Path("proc", strconv.Itoa(parent), "cmdline")), []byte{0})
	after := func(flag string) string {
		if i := slices.IndexFunc(words, func(word []byte) bool { return string(word) == flag }); i >= 0 && i+1 < len(words) {
			return string(words[i+1])
		}
		return ""
	}
	if after("-c") != id {
		return identity{}
	}
	found := identity{key: key{container, after("-n")}, replica: id}
	if bundle := after("-b"); exists(n.round.Path(bundle)) {
		found.anchor = bundle
	}
	return found
}

// transientUnits holds the files of units that were made by a call, as by systemd-run.
const transientUnits = "/run/systemd/transient"

var unitFolders = []string{
	transientUnits, "/etc/systemd/system", "/run/systemd/system", "/run/systemd/generator", "/usr/local/lib/systemd/system",
	"/usr/lib/systemd/system", "/lib/systemd/system", "/run/systemd/generator.late",
}

// unitAnchor returns the link that enables a unit, so that disabling it counts as removal, or else its file.
// installed is false for what may be made by the thousand: transient units, and instances that nobody enabled.
func unitAnchor(round sensing.Round, cgroup string) (anchor string, installed bool) {
	name := strings.TrimPrefix(path.Base(cgroup), "_")
	if script, ok := strings.CutPrefix(name, "openrc."); ok {
		return "/etc/init.d/" + script, true
	}
	targets, _ := os.ReadDir(round.Path("etc/systemd/system"))
	for _, target := range targets {
		if link := path.Join("/etc/systemd/system", target.Name(), name); path.Ext(target.Name()) == ".wants" && exists(round.Path(link)) {
			return link, true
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

// isJob reports whether a unit that nobody enabled is started by a timer or a call, and so is meant to end.
func isJob(round sensing.Round, cgroup, anchor string) bool {
	if path.Ext(path.Dir(anchor)) == ".wants" {
		return false
	}
	name := strings.TrimSuffix(path.Base(cgroup), ".service")
	if template, _, ok := strings.Cut(name, "@"); ok {
		name = template + "@"
	}
	return slices.ContainsFunc(unitFolders, func(folder string) bool {
		text, _ := plaintext.ReadFile(round.Path(folder, name+".service"), 1<<20)
		return onDemand.Match(text) || exists(round.Path(folder, name+".timer"))
	})
}

// anchored reports whether an anchor is still there. A link to a unit whose package has gone is not.
func anchored(round sensing.Round, anchor string) bool {
	_, err := os.Stat(round.Path(anchor))
	masked, _ := os.Readlink(round.Path("etc/systemd/system", path.Base(anchor)))
	return !os.IsNotExist(err) && masked != os.DevNull
}

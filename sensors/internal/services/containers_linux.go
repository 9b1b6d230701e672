package services

import (
	"cmp"
	"encoding/json"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"homeostat/internal/proc"
	"homeostat/internal/text/plaintext"
	"homeostat/sensors/internal/sensing"
)

var (
	// generated is what Kubernetes adds to the name of a workload for a pod: five letters of an alphabet
	// without vowels, after a Deployment's hash or a CronJob's time.
	generated = regexp.MustCompile(`(?:-[4-9bcdf]{6,10}|-\d{8})?-[bcdfghjklmnpqrstvwxz2456789]{5}$`)
	// generatedAndCut is the same where the name would be too long. It is cut to 58 bytes before the five are added.
	generatedAndCut = regexp.MustCompile(`(?:-[4-9bcdf]{0,10}|-\d{1,8})?[bcdfghjklmnpqrstvwxz2456789]{5}$`)
	// nomadTask ends with the ID of its allocation.
	nomadTask = regexp.MustCompile(`^(.+)-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
	// podmanSandbox only holds the namespaces of a pod, and is named after that one's ID.
	podmanSandbox = regexp.MustCompile(`^[0-9a-f]{12}-(?:infra|service)$`)
)

// container names one from what its runtime keeps, or else after its command.
func (n *namer) container(root, cgroup string, first func() *process) identity {
	id := proc.ContainerID(path.Base(cgroup))
	if strings.Contains(cgroup, "kubepods") {
		// A pod's cgroup stays while its containers crash, and goes when the pod is deleted.
		// Its sandbox has no log, and so no name.
		found := n.kubernetes(id)
		found.anchor, _ = filepath.Rel(n.round.Root, root+podCgroup(cgroup))
		found.anchor, found.guessed = "/"+found.anchor, found.name == ""
		return found
	}
	var daemon struct {
		Root string `json:"data-root"`
	}
	decode(n.round, "/etc/docker/daemon.json", &daemon)
	for _, root := range []string{cmp.Or(daemon.Root, "/var/lib/docker"), "/var/snap/docker/common/var-lib-docker"} {
		if found := n.docker(id, path.Join(root, "containers", id)); found.name != "" {
			return found
		}
	}
	p := first()
	if p == nil {
		return identity{guessed: true}
	}
	// The parent of a container's first process is Podman's conmon, or containerd's shim.
	parent := "/proc/" + strconv.Itoa(p.parent)
	if found := podman(id, strings.Split(string(n.files.read(n.round.Path(parent, "cmdline"))), "\x00")); podmanSandbox.MatchString(found.name) {
		return identity{}
	} else if found.name != "" {
		if found.detached = strings.HasPrefix(path.Base(cgroup), "libpod-payload-"); !exists(n.round.Path(found.anchor)) {
			found.anchor = ""
		}
		return found
	}
	if found := n.containerd(id, parent+"/cwd"); found.name != "" {
		return found
	}
	return identity{key: key{container, p.name}, replica: id, guessed: true}
}

// podCgroup is the parent of a container's. A runtime that does not use systemd while the kubelet does
// puts the container elsewhere, as SLICE:RUNTIME:ID, and each dash in the name of a slice is a level.
func podCgroup(cgroup string) string {
	slice, _, elsewhere := strings.Cut(path.Base(cgroup), ".slice:")
	if !elsewhere {
		return path.Dir(cgroup)
	}
	var folder string
	for i := range len(slice) + 1 {
		if i == len(slice) || slice[i] == '-' {
			folder += "/" + slice[:i] + ".slice"
		}
	}
	return folder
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
	names := slices.Compact([]string{workloadOf(pod), name})
	return identity{key: key{container, namespace + "/" + strings.Join(names, "/")}, replica: pod}
}

func workloadOf(pod string) string {
	const longestGenerated = 63
	workload := generated.ReplaceAllString(pod, "")
	if workload == pod && len(pod) == longestGenerated {
		return generatedAndCut.ReplaceAllString(pod, "")
	}
	return workload
}

// dockerState is Docker's config.v2.json.
type dockerState struct {
	Name   string
	Config struct {
		Labels       map[string]string
		AttachStdout bool
	}
	State struct {
		Running, Restarting, OOMKilled bool
		ExitCode                       *int
	}
	HasBeenManuallyStopped bool
}

// stableName leaves out what a scheduler adds for each task.
func (s dockerState) stableName() string {
	name, labels := strings.TrimPrefix(s.Name, "/"), s.Config.Labels
	if family := labels["com.amazonaws.ecs.task-definition-family"]; family != "" {
		return strings.Join(slices.Compact([]string{family, labels["com.amazonaws.ecs.container-name"]}), "/")
	} else if task := nomadTask.FindStringSubmatch(name); task != nil && labels["com.hashicorp.nomad.alloc_id"] != "" {
		return task[1]
	}
	return cmp.Or(labels["com.docker.swarm.service.name"], name)
}

// docker reads a container's folder.
func (n *namer) docker(id, folder string) identity {
	var saved dockerState
	if decode(n.round, folder+"/config.v2.json", &saved); saved.Name == "" {
		return identity{}
	}
	var host struct{ AutoRemove bool }
	decode(n.round, folder+"/hostconfig.json", &host)
	return identity{key: key{container, saved.stableName()}, replica: id, anchor: folder, selfDeleting: host.AutoRemove, detached: !saved.Config.AttachStdout}
}

// containerd goes by the OCI bundle, in which its shim runs. That has nerdctl's name, or mounts from the folder of a
// Docker that is rootless, remaps users or was given --data-root.
func (n *namer) containerd(id, bundle string) identity {
	var config struct {
		Annotations map[string]string
		Mounts      []struct{ Source string }
	}
	decode(n.round, bundle+"/config.json", &config)
	for _, mount := range config.Mounts {
		if folder := path.Dir(mount.Source); strings.HasSuffix(folder, "/containers/"+id) {
			// The bundle may be any user's, who must not learn the name in somebody else's file.
			var saved struct{ ID string }
			if decode(n.round, folder+"/config.v2.json", &saved); saved.ID == id {
				return n.docker(id, folder)
			}
		}
	}
	return identity{key: key{container, config.Annotations["nerdctl/name"]}, replica: id}
}

// podman goes by the arguments of conmon, with or without root.
func podman(id string, words []string) identity {
	after := func(flag string) string {
		if i := slices.Index(words, flag); i >= 0 && i+1 < len(words) {
			return words[i+1]
		}
		return ""
	}
	if after("-c") != id {
		return identity{}
	}
	// conmon is to run `podman container cleanup --rm` at the end.
	return identity{key: key{container, after("-n")}, replica: id, anchor: after("-b"), selfDeleting: slices.Contains(words, "--rm")}
}

// decode leaves into as it is if the file cannot be read: the container is then named in another way.
// A user may have put anything there, so it opens only a regular file.
func decode(round sensing.Round, file string, into any) {
	const maxBytes = 4 << 20
	if info, err := os.Stat(round.Path(file)); err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return
	}
	if f, err := os.OpenFile(round.Path(file), os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY, 0); err == nil {
		defer f.Close()
		_ = json.NewDecoder(plaintext.NewReader(io.LimitReader(f, maxBytes))).Decode(into)
	}
}

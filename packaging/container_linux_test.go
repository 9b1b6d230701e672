package packaging_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"homeostat/internal/exchange/feed"
	"homeostat/internal/testutil/testenv"
	"homeostat/internal/testutil/workload"
)

// container is what a compose file or a DaemonSet asks of an engine.
type container struct {
	args, env []string
	mounts    []bind
	// shared says which namespaces are the host's, by their names in unshare(1).
	shared map[string]bool
	// limits are options of setpriv(1).
	limits    []string
	kernelLog bool
}

type bind struct {
	source, target  string
	readOnly, slave bool
}

func decode(t *testing.T, file string, into any) {
	t.Helper()
	text, err := os.Open("container/" + file)
	require.NoError(t, err)
	defer text.Close()
	for documents := yaml.NewDecoder(text); err == nil; {
		err = documents.Decode(into)
	}
	require.ErrorIs(t, err, io.EOF)
}

// imageWords returns those of the Dockerfile's ENTRYPOINT or CMD.
func imageWords(t *testing.T, instruction string) (words []string) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(run(t, "sed", "-n", "s/^"+instruction+" //p", "container/Dockerfile")), &words))
	return words
}

func onlyCapabilities(names []string) string {
	return "--bounding-set=-all,+" + strings.ToLower(strings.ReplaceAll(strings.Join(names, ",+"), "CAP_", ""))
}

func unitCapabilities(t *testing.T) []string {
	return strings.Fields(regexp.MustCompile(`(?m)^AmbientCapabilities=(.*)`).FindStringSubmatch(unitText(t))[1])
}

func fromCompose(t *testing.T) container {
	var file struct {
		Services map[string]struct {
			PID, Cgroup, UTS string
			Network          string `yaml:"network_mode"`
			Environment      map[string]string
			Volumes, Devices []string
			Drop             []string `yaml:"cap_drop"`
			Add              []string `yaml:"cap_add"`
		}
	}
	decode(t, "compose.yaml", &file)
	s := file.Services["envd"]
	require.Equal(t, []string{"ALL"}, s.Drop)
	assert.ElementsMatch(t, append(unitCapabilities(t), "CAP_SYS_CHROOT"), strings.Fields("CAP_"+strings.Join(s.Add, " CAP_")))
	c := container{
		args: imageWords(t, "CMD"), limits: []string{"--no-new-privs", onlyCapabilities(s.Add)},
		shared:    map[string]bool{"pid": s.PID == "host", "net": s.Network == "host", "cgroup": s.Cgroup == "host", "uts": s.UTS == "host"},
		kernelLog: slices.Contains(s.Devices, "/dev/kmsg:/dev/kmsg:r"),
	}
	for name, value := range s.Environment {
		c.env = append(c.env, name+"="+value)
	}
	for _, volume := range s.Volumes {
		parts := strings.Split(volume+":", ":")
		options := strings.Split(parts[2], ",")
		c.mounts = append(c.mounts, bind{parts[0], parts[1], slices.Contains(options, "ro"), slices.Contains(options, "rslave")})
	}
	return c
}

type pod struct {
	HostPID     bool `yaml:"hostPID"`
	HostNetwork bool `yaml:"hostNetwork"`
	Containers  []struct {
		Args     []string
		Env      []struct{ Name, Value string }
		Security struct{ Privileged bool } `yaml:"securityContext"`
		Mounts   []struct {
			Name        string
			Path        string `yaml:"mountPath"`
			SubPath     string `yaml:"subPath"`
			ReadOnly    bool   `yaml:"readOnly"`
			Propagation string `yaml:"mountPropagation"`
		} `yaml:"volumeMounts"`
	}
	Volumes []struct {
		Name     string
		HostPath struct{ Path string } `yaml:"hostPath"`
	}
}

func fromDaemonSet(t *testing.T) container {
	var file struct {
		Secrets map[string]string `yaml:"stringData"`
		Spec    struct{ Template struct{ Spec pod } }
	}
	decode(t, "daemonset.yaml", &file)
	p, secrets, sources := file.Spec.Template.Spec, t.TempDir(), map[string]string{}
	for name, text := range file.Secrets {
		require.NoError(t, os.WriteFile(filepath.Join(secrets, name), []byte(text), 0o400))
	}
	for _, volume := range p.Volumes {
		sources[volume.Name] = cmp.Or(volume.HostPath.Path, secrets)
	}
	require.Len(t, p.Containers, 1)
	s := p.Containers[0]
	c := container{
		args: s.Args, kernelLog: s.Security.Privileged,
		shared: map[string]bool{"pid": p.HostPID, "net": p.HostNetwork, "uts": p.HostNetwork, "cgroup": s.Security.Privileged},
	}
	for _, variable := range s.Env {
		c.env = append(c.env, variable.Name+"="+variable.Value)
	}
	for _, m := range s.Mounts {
		c.mounts = append(c.mounts, bind{filepath.Join(sources[m.Name], m.SubPath), m.Path, m.ReadOnly, m.Propagation == "HostToContainer"})
	}
	return c
}

// command runs envd as an engine would, on a root that holds nothing else. No word may need quoting.
func (c container) command(t *testing.T, args ...string) *exec.Cmd {
	root, program := t.TempDir(), imageWords(t, "ENTRYPOINT")[0]
	script := []string{"mount -t ramfs image " + root}
	for _, folder := range []string{"/dev", "/dev/shm"} {
		script = append(script, "mkdir "+root+folder, "mount -t tmpfs -o size=64m tmpfs "+root+folder)
	}
	for _, m := range append([]bind{{source: testenv.Binary(t, "envd"), target: program}}, c.mounts...) {
		target := root + m.target
		if info, err := os.Stat(m.source); err == nil && !info.IsDir() {
			script = append(script, "mkdir -p "+filepath.Dir(target), "[ -e "+target+" ] || touch "+target)
		} else {
			script = append(script, "mkdir -p "+m.source+" "+target)
		}
		script = append(script, "mount --rbind "+m.source+" "+target)
		if !m.slave {
			script = append(script, "mount --make-rprivate "+target)
		}
		if m.readOnly {
			script = append(script, "mount -o remount,bind,ro "+target)
		}
	}
	if !c.kernelLog {
		script = append(script, "mount --bind /dev/null "+root+"/host/dev/kmsg")
	}
	start := slices.Concat([]string{"exec setpriv"}, c.limits, []string{"env -i"}, c.env, []string{testenv.NeedProgram(t, "chroot"), root, program}, args)
	options := []string{"--mount", "--propagation", "slave"}
	for namespace, shared := range c.shared {
		if !shared {
			options = append(options, "--"+namespace)
		}
	}
	return exec.Command("unshare", append(options, "sh", "-ec", strings.Join(append(script, strings.Join(start, " ")), "\n"))...)
}

// insideVariable tells the test that it has been started again, in namespaces that stand for a host.
const insideVariable = "HOMEOSTAT_TEST_CONTAINER_HOST"

func TestContainersWatchTheHost(t *testing.T) {
	testenv.NeedRoot(t)
	for _, program := range []string{"unshare", "setpriv", "ip"} {
		testenv.NeedProgram(t, program)
	}
	for name, read := range map[string]func(*testing.T) container{"compose": fromCompose, "daemonset": fromDaemonSet} {
		t.Run(name, func(t *testing.T) {
			if os.Getenv(insideVariable) != "" {
				makeHost(t)
				watchesTheHost(t, read(t))
				return
			}
			t.Parallel()
			group, err := workload.NewCgroup(fmt.Sprint("container-", name, "-", os.Getpid()))
			t.Cleanup(func() { assert.NoError(t, group.Remove()) })
			if err != nil {
				testenv.Unavailable(t, "cannot make a cgroup: %v", err)
			}
			self, err := os.Executable()
			require.NoError(t, err)
			cmd := group.Confined(self, "-test.run", "^"+t.Name()+"$", "-test.timeout", "5m")
			cmd.Env = append(os.Environ(), insideVariable+"=1", "HOMEOSTAT_TEST_BIN="+testenv.BinDir(t, "envd"), "TMPDIR="+t.TempDir())
			output, err := cmd.CombinedOutput()
			require.NoError(t, err, "%s", output)
		})
	}
}

// makeHost gives these namespaces a /run, a /var/lib, an interface, a service and a Docker container of their own.
func makeHost(t *testing.T) {
	require.Equal(t, 1, os.Getpid(), "this would change the real host")
	require.NoError(t, workload.MountCgroups())
	id := strings.Repeat("c", 64)
	run(t, "sh", "-ec", `mount -t tmpfs -o size=64m,mode=755 run /run
mount -t tmpfs -o size=256m,mode=755 lib /var/lib
[ ! -d /etc/homeostat ] || mount -t tmpfs -o ro,mode=755 settings /etc/homeostat
mount --make-rshared /
ip link add near up type veth peer name far
mkdir -p /var/lib/docker/containers/$0 /var/lib/late
echo '{"Name":"/shop-db"}' >/var/lib/docker/containers/$0/config.v2.json
chown -R 1 /var/lib/docker
chmod 700 /var/lib/docker`, id)
	for _, name := range []string{"system.slice/shop.service", "system.slice/docker-" + id + ".scope"} {
		group, err := workload.NewCgroup(name)
		require.NoError(t, err)
		launch(t, group.Command("setpriv", "--reuid=1", "sleep", "600"))
		testenv.Eventually(t, name, func() bool { return run(t, "cat", group[len(group)-1]+"/cgroup.procs") != "" })
	}
}

// launch returns a way to stop the command before the test ends.
func launch(t *testing.T, cmd *exec.Cmd) (stop func() error) {
	t.Helper()
	cmd.Stderr = os.Stderr
	require.NoError(t, cmd.Start())
	stop = func() error { return errors.Join(cmd.Process.Signal(syscall.SIGTERM), cmd.Wait()) }
	t.Cleanup(func() { _ = stop() })
	return stop
}

// published waits for a feed in which all of these observables have a value.
func published(t *testing.T, folder string, wanted ...string) (latest feed.Feed, names []string) {
	t.Helper()
	testenv.Eventually(t, fmt.Sprint(wanted, " in ", folder), func() bool {
		latest, _ = feed.Read(folder) // There is none at first.
		names = nil
		found := 0
		for _, o := range latest.Observables {
			if names = append(names, o.Name); o.Value != nil && slices.Contains(wanted, o.Name) {
				found++
			}
		}
		return found == len(wanted) && !latest.Stopped
	})
	return latest, names
}

func watchesTheHost(t *testing.T, c container) {
	native, quickly := t.TempDir(), []string{"--interval", "500ms", "--listen", "off"}
	launch(t, exec.Command("setpriv", slices.Concat([]string{onlyCapabilities(unitCapabilities(t)), testenv.Binary(t, "envd"), "run", "--state-dir", native}, quickly)...))
	stop := launch(t, c.command(t, slices.Concat(c.args, quickly)...))
	wanted := []string{"svc_up_shop", "svc_io_shop", "svc_up_shop_db", "diskfree_var_lib", "icmp_in", "otherprocs"}
	published(t, "/run/homeostat", wanted...)

	run(t, "mount", "-t", "tmpfs", "-o", "size=1m", "late", "/var/lib/late")
	run(t, "fallocate", "-l", "256KiB", "/var/lib/late/quarter")
	wanted = append(wanted, "diskfree_var_lib_late")
	_, onHost := published(t, native+"/run", wanted...)
	latest, inContainer := published(t, "/run/homeostat", wanted...)
	assert.ElementsMatch(t, onHost, inContainer)
	for _, diagnostic := range latest.Diagnostics {
		assert.False(t, diagnostic.Failing, diagnostic)
	}
	inside := func(args ...string) string {
		cmd := c.command(t, args...)
		cmd.Stderr = os.Stderr
		output, err := cmd.Output()
		require.NoError(t, err, args)
		return string(output)
	}
	testenv.Eventually(t, "the late disk's own reading", func() bool { return strings.Contains(inside("export", "diskfree_var_lib_late"), ",75\n") })
	assert.FileExists(t, strings.TrimSpace(inside("graph", "otherprocs", "--kind", "overview", "--format", "svg", "--out", "/run/homeostat")))

	before := inside("export", "otherprocs")
	require.Contains(t, before, ",otherprocs,2\n", "the host's two processes that are not root's")
	require.NoError(t, stop())
	launch(t, c.command(t, slices.Concat(c.args, quickly)...))
	published(t, "/run/homeostat", wanted...)
	assert.Contains(t, inside("export", "otherprocs"), before, "history outlives the container")
}

//go:build soak && linux

package envd

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/internal/series"
	"homeostat/internal/testutil/soaktest"
	"homeostat/sensors"
)

// cgroupHost is the real sensors of services and processes, on a /proc and a cgroup v2 tree that are plain files.
type cgroupHost struct {
	t        *testing.T
	settings sensors.Settings
	sensors  *sensors.Host
	// pids has the one process of each cgroup, and containers the present ID of each name.
	pids       map[string]int
	containers map[string]string
	lastPID    int
	deployed   int
}

func newCgroupHost(t *testing.T, daemonDir string, now func() time.Time) *cgroupHost {
	h := &cgroupHost{t: t, pids: map[string]int{}, containers: map[string]string{}}
	h.settings = sensors.Settings{Root: soaktest.Tmpfs(t, "size=64m"), StateDir: daemonDir, Now: now, Packets: sensors.Packets{Off: true}}
	h.write("sys/fs/cgroup/cgroup.controllers", "cpu memory\n")
	h.write("proc/uptime", "9000.00 0.00\n")
	h.restartSensors()
	t.Cleanup(func() { require.NoError(t, h.sensors.Close()) })
	return h
}

func (h *cgroupHost) restartSensors() {
	if h.sensors != nil {
		require.NoError(h.t, h.sensors.Close())
	}
	var err error
	h.sensors, err = sensors.New(h.settings)
	require.NoError(h.t, err)
}

func (h *cgroupHost) write(path, text string) {
	path = filepath.Join(h.settings.Root, path)
	require.NoError(h.t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(h.t, os.WriteFile(path, []byte(text), 0o644))
}

func (h *cgroupHost) remove(path string) {
	require.NoError(h.t, os.RemoveAll(filepath.Join(h.settings.Root, path)))
}

func unitCgroup(name string) string    { return "system.slice/" + name + ".service" }
func containerCgroup(id string) string { return "system.slice/docker-" + id + ".scope" }

func (h *cgroupHost) start(cgroup, command string) {
	h.lastPID++
	h.pids[cgroup] = h.lastPID
	h.write(fmt.Sprint("proc/", h.lastPID, "/stat"), fmt.Sprintf("%d (%s) S 0 1 1 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 %[1]d 0 2000 0\n", h.lastPID, command))
	h.write(fmt.Sprint("proc/", h.lastPID, "/cgroup"), "0::/"+cgroup+"\n")
	h.write("sys/fs/cgroup/"+cgroup+"/cgroup.procs", fmt.Sprintln(h.lastPID))
	h.write("sys/fs/cgroup/"+cgroup+"/cpu.stat", "usage_usec 0\n")
	h.write("sys/fs/cgroup/"+cgroup+"/memory.stat", "anon 8000000\n")
}

func (h *cgroupHost) stop(cgroup string) {
	if pid := h.pids[cgroup]; pid != 0 {
		h.remove("sys/fs/cgroup/" + cgroup)
		h.remove(fmt.Sprint("proc/", pid))
		delete(h.pids, cgroup)
	}
}

// deploy starts a container, in place of any that has its name.
func (h *cgroupHost) deploy(name, command string) {
	h.retire(name)
	h.deployed++
	id := fmt.Sprintf("%012x%052x", h.deployed, 0)
	h.containers[name] = id
	h.write("var/lib/docker/containers/"+id+"/config.v2.json", fmt.Sprintf(`{"Name":"/%s"}`, name))
	h.start(containerCgroup(id), command)
}

func (h *cgroupHost) retire(name string) {
	if id := h.containers[name]; id != "" {
		h.stop(containerCgroup(id))
		h.remove("var/lib/docker/containers/" + id)
		delete(h.containers, name)
	}
}

// sample leaves out what the other sensors make of a host that has none of their files.
func (h *cgroupHost) sample() sensors.Sample {
	s := h.sensors.Sample(h.t.Context())
	s.Readings = slices.DeleteFunc(s.Readings, func(r series.Reading) bool { return r.Sensor != "services" })
	s.Health = slices.DeleteFunc(s.Health, func(health series.Health) bool { return health.Sensor != "services" })
	return s
}

// churn starts and stops what is due on the hour. No name but shop and backup ever comes again.
func (h *cgroupHost) churn(now time.Time) {
	const burst = 200
	today := now.YearDay()
	transient := func(act func(cgroup string)) {
		count := 1
		if today%84 == 40 {
			count = burst
		}
		for n := range count {
			act(unitCgroup(fmt.Sprintf("run-%d-%d", today, n)))
		}
	}
	switch now.Hour() {
	case 4:
		h.start(unitCgroup("backup"), "tar")
	case 5:
		h.stop(unitCgroup("backup"))
	case 9:
		transient(func(cgroup string) { h.start(cgroup, filepath.Base(cgroup)) })
	case 10:
		transient(h.stop)
	case 14:
		h.deploy("shop", "node")
		if name := fmt.Sprint("preview-", today/7); today%7 == 0 {
			h.deploy(name, "node")
		} else if today%7 == 3 {
			h.retire(name)
		}
	}
}

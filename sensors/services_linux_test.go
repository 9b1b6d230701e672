package sensors

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/internal/exchange/feed"
	"homeostat/internal/oldstate"
	"homeostat/internal/series"
	"homeostat/sensors/internal/services"
)

const (
	web     = "system.slice/web.service"
	cgroups = "sys/fs/cgroup/"
	mib     = 1 << 20
)

// serviceHost is a fixture with cgroup v2, on which a minute goes by between samples.
type serviceHost struct {
	*fixture
	pid int
}

func newServiceHost(t *testing.T) *serviceHost {
	h := &serviceHost{fixture: newFixture(t), pid: 100}
	h.write(cgroups+"cgroup.controllers", "cpu io memory pids\n")
	h.write("proc/uptime", "9000.00 0.00\n")
	h.write("dev/kmsg", "")
	h.startDaemon()
	h.start("system.slice/cron.service", "cron", 1)
	return h
}

func (h *serviceHost) sample() result {
	h.seconds.Add(59)
	return h.fixture.sample()
}

func (h *serviceHost) after(samples int) (last result) {
	for range samples {
		last = h.sample()
	}
	return last
}

func (h *serviceHost) process(name string, parent, terminal, ticks int) int {
	h.pid++
	h.write(fmt.Sprint("proc/", h.pid, "/stat"), fmt.Sprintf("%d (%s) S %d 1 1 %d -1 0 0 0 0 0 %d 0 0 0 20 0 3 0 %d 0 1 0\n", h.pid, name, parent, terminal, ticks, h.pid))
	return h.pid
}

func (h *serviceHost) start(cgroup, command string, memory int) {
	h.write(cgroups+cgroup+"/cgroup.procs", fmt.Sprintln(h.process(command, h.pid, 0, 0)))
	h.write(fmt.Sprint("proc/", h.pid, "/cgroup"), "0::/"+cgroup+"\n")
	h.write(cgroups+cgroup+"/cpu.stat", "usage_usec 0\n")
	h.write(cgroups+cgroup+"/memory.stat", fmt.Sprintf("anon %d\nfile 999999999\nshmem 0\ninactive_anon 5\n", memory))
}

func (h *serviceHost) remove(path string) {
	require.NoError(h, os.RemoveAll(filepath.Join(h.root, path)))
}

func (h *serviceHost) stop(cgroup string) { h.remove(cgroups + cgroup) }

func (h *serviceHost) startDaemon() {
	settings := h.settings()
	settings.StateDir = h.root
	h.host = newHost(h, settings)
}

func (h *serviceHost) logKill(cgroup string) {
	h.log(fmt.Sprintf("6,912,5513,-;oom-kill:constraint=CONSTRAINT_MEMCG,nodemask=(null),cpuset=/,mems_allowed=0,oom_memcg=/%s,task_memcg=/%[1]s,task=php-fpm,pid=4242,uid=33", cgroup))
}

func (r result) services() (labels []string) {
	for _, reading := range r.Readings {
		if reading.Family == "svc_up" {
			labels = append(labels, reading.Subject.Label)
		}
	}
	return labels
}

func TestServiceIsMeasuredFromCgroupV2(t *testing.T) {
	h := newServiceHost(t)
	h.start(web, "nginx", 100*mib)
	h.write(cgroups+web+"/io.stat", "")
	h.write(cgroups+web+"/memory.max", "1000000000\n")
	h.write(cgroups+web+"/memory.high", "max\n")
	h.write(fmt.Sprint("proc/", h.pid, "/limits"), "Max processes  77  77  processes\nMax open files            8                 4096   files\n")
	h.write(fmt.Sprint("proc/", h.pid, "/fd/0"), "")
	h.write(fmt.Sprint("proc/", h.pid, "/fd/1"), "")
	h.write(cgroups+web+"/workers/cgroup.procs", fmt.Sprintln(h.process("nginx", 1, 0, 0)))
	h.sample().unknown("svc_cpu_web")
	h.write(cgroups+web+"/cpu.stat", "usage_usec 90000000\nnr_periods 600\nnr_throttled 150\n")
	h.write(cgroups+web+"/io.stat", "8:0 rbytes=600 wbytes=1200 rios=1 wios=2 dbytes=77\n8:16 rbytes=60 wbytes=0\n")
	r := h.sample()
	for name, want := range map[string]float64{"up": 1, "cpu": 150, "mem": 100 * mib, "io": 31, "tasks": 6, "fds": 25, "throttled": 25, "restarts": 0, "oom": 0} {
		r.is("svc_"+name+"_web", want)
	}
	memory, _ := r.find("svc_mem_web")
	require.Equal(t, series.Subject{Kind: series.Service, Name: "web", Label: "web", Unit: "web.service"}, memory.Subject)
	require.InDelta(t, 9e8, *memory.LimitAbove, 1)
	r = h.sample()
	r.is("svc_cpu_web", 0)
	r.is("svc_throttled_web", 0)
}

func TestServiceIsMeasuredFromCgroupV1AndItsProcesses(t *testing.T) {
	h := &serviceHost{fixture: newFixture(t)}
	pid := h.process("nginx", 1, 0, 0)
	h.write(cgroups+"systemd/"+web+"/cgroup.procs", fmt.Sprintln(pid))
	h.write(cgroups+"memory/"+web+"/memory.stat", "rss 1\ntotal_cache 900\ntotal_rss 4000\ntotal_rss_huge 2000\ntotal_shmem 96\n")
	h.write(cgroups+"memory/"+web+"/memory.limit_in_bytes", "9223372036854771712\n")
	h.write("proc/1/io", "rchar: 5\nread_bytes: 0\nwrite_bytes: 0\ncancelled_write_bytes: 0\n")
	h.sample()
	h.pid--
	h.process("nginx", 1, 0, 3000)
	h.write("proc/1/io", "rchar: 5\nread_bytes: 60\nwrite_bytes: 60\ncancelled_write_bytes: 600\n")
	h.write(cgroups+"memory/"+web+"/memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill 2\n")
	r := h.sample()
	for name, want := range map[string]float64{"cpu": 50, "mem": 4096, "io": 2, "oom": 2} {
		r.is("svc_"+name+"_web", want)
	}
	memory, _ := r.find("svc_mem_web")
	require.Nil(t, memory.LimitAbove)
}

func TestDeadServiceIsMissedAcrossRestartsUntilItIsRemoved(t *testing.T) {
	h := newServiceHost(t)
	h.write("usr/lib/systemd/system/web.service", "")
	h.write("etc/systemd/system/multi-user.target.wants/web.service", "")
	h.start(web, "nginx", mib)
	h.sample().is("svc_up_web", 1)
	h.stop(web)
	r := h.sample()
	up, _ := r.find("svc_up_web")
	require.False(t, up.Harmless.Low)
	r.is("svc_up_web", 0)
	r.absent("svc_mem_web")

	h.seconds.Add(3 * 24 * 3600)
	h.startDaemon()
	h.after(2).is("svc_up_web", 0)
	h.remove("etc/systemd/system/multi-user.target.wants/web.service")
	require.Equal(t, []string{"cron"}, h.after(16).services())
	h.start(web, "nginx", mib)
	h.sample().is("svc_up_web", 1)
}

func TestStartsAndKillsBetweenSamplesAreCounted(t *testing.T) {
	h := newServiceHost(t)
	h.start(web, "php-fpm", mib)
	h.sample()
	h.logKill("lxc.payload.guest/" + web)
	h.sample().is("svc_oom_web", 0)

	h.logKill(web)
	for range 4 {
		h.stop(web)
		h.start(web, "php-fpm", mib)
	}
	r := h.sample()
	r.is("svc_up_web", 1)
	r.is("svc_restarts_web", 4)
	r.is("svc_oom_web", 1)
	r.is("svc_oom_cron", 0)
	kills, _ := r.find("svc_oom_web")
	require.Equal(t, []string{"the kernel killed php-fpm (PID 4242) at a cgroup's memory limit"}, kills.Details)
	r = h.after(10)
	r.is("svc_restarts_web", 0)
	r.is("svc_oom_web", 0)

	h.start(web, "php-fpm", mib) // A supervisor that keeps the cgroup.
	h.write(cgroups+web+"/cpu.stat", "usage_usec 5\n")
	h.sample().is("svc_restarts_web", 1)
}

func TestJobThatEndsBetweenSamplesIsSeen(t *testing.T) {
	h := newServiceHost(t)
	h.write("usr/lib/systemd/system/backup.service", "")
	h.write("usr/lib/systemd/system/backup.timer", "")
	h.sample()
	h.start("system.slice/backup.service", "tar", mib)
	h.stop("system.slice/backup.service")
	h.sample().is("svc_restarts_backup", 1)
	r := h.sample()
	r.is("svc_up_backup", 0)
	up, _ := r.find("svc_up_backup")
	require.True(t, up.Harmless.Low, "a job is meant to end")
}

func TestContainersKeepTheirNamesThroughARedeploy(t *testing.T) {
	h := newServiceHost(t)
	h.write("etc/docker/daemon.json", `{"data-root": "/srv/docker"}`)
	deploy := func(digit, pod string) (made []string) {
		id := func(n int) string { return strings.Repeat(digit, 63) + fmt.Sprint(n) }
		start := func(cgroup, command string) {
			h.start(cgroup, command, mib)
			made = append(made, cgroups+cgroup)
		}
		h.write("srv/docker/containers/"+id(1)+"/config.v2.json", `{"Name":"/shop-db-1","Config":{"Labels":null}}`)
		start("system.slice/docker-"+id(1)+".scope", "postgres")
		h.write(fmt.Sprint("proc/", h.process("conmon", 1, 0, 0), "/cmdline"), "conmon\x00-c\x00"+id(2)+"\x00-n\x00wiki\x00")
		start("user.slice/user-1000.slice/user@1000.service/user.slice/libpod-"+id(2)+".scope", "php")
		start("machine.slice/libpod-conmon-"+id(2)+".scope", "conmon")
		pods := "kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod" + digit + ".slice"
		h.write("var/log/containers/"+pod+"_shop_api-"+id(3)+".log", "")
		start(pods+"/cri-containerd-"+id(3)+".scope", "node")
		start(pods+"/cri-containerd-"+id(4)+".scope", "pause")
		start("docker/"+id(5), "memcached")
		start("user.slice/user-1000.slice/session-"+digit+".scope", "bash")
		return append(made, cgroups+pods)
	}
	want := []string{"cron", "memcached", "shop_api", "shop_db_1", "wiki"}
	first := deploy("a", "api-5d8f7c9b6d-x2k4p")
	require.Equal(t, want, h.after(3).services())
	for _, path := range first {
		h.remove(path)
	}
	deploy("b", "api-7c66b5f98-qq9zt")
	r := h.sample()
	require.Equal(t, want, r.services())
	for _, label := range want[1:] {
		r.is("svc_up_"+label, 1)
		r.is("svc_restarts_"+label, 1)
	}
	h.stop("system.slice/docker-" + strings.Repeat("b", 63) + "1.scope")
	h.sample().unknown("svc_up_shop_db_1")
	h.sample().is("svc_up_shop_db_1", 0)
	h.remove("srv/docker/containers")
	h.after(16).absent("svc_up_shop_db_1")
}

func TestProcessesHaveTheLabelsOfTheirServicesThroughARedeploy(t *testing.T) {
	h := newServiceHost(t)
	h.start("system.slice/php8.2-fpm.service", "php-fpm", mib)
	h.start("system.slice/shop-api.service", "java", mib)
	h.start("user.slice/user-1000.slice/session-4.scope", "bash", mib)
	deploy := func(digit string, replicas int) (made []string) {
		for n := range replicas {
			id := fmt.Sprintf("%s%02d%s", digit, n, strings.Repeat("0", 61))
			h.write("var/lib/docker/containers/"+id+"/config.v2.json", `{"Name":"/x","Config":{"Labels":{"com.docker.swarm.service.name":"shop.api"}}}`)
			h.start("system.slice/docker-"+id+".scope", "node", mib)
			made = append(made, cgroups+"system.slice/docker-"+id+".scope", fmt.Sprint("proc/", h.pid))
		}
		return made
	}
	check := func(r result, replicas int) {
		require.Equal(t, []string{"cron", "php8_2_fpm", "shop_api", "shop_api_2"}, r.services())
		got := map[string]string{}
		for _, p := range r.Processes {
			got[p.Command] += fmt.Sprint(p.Count, " in ", p.Service)
		}
		require.Equal(t, map[string]string{
			"cron": "1 in cron", "php-fpm": "1 in php8_2_fpm", "java": "1 in shop_api", "bash": "1 in ", "node": fmt.Sprint(replicas, " in shop_api_2"),
		}, got)
	}
	h.sample()
	first := deploy("a", 2)
	check(h.after(2), 2)
	for _, path := range first {
		h.remove(path)
	}
	deploy("b", 15)
	check(h.sample(), 15)
}

func TestProcessesAreGroupedByCommandWithoutCgroups(t *testing.T) {
	h := &serviceHost{fixture: newFixture(t)}
	h.write("proc/uptime", "9000.00 0.00\n")
	for _, name := range []string{"nginx", "nginx", "redis-server"} {
		h.write(fmt.Sprint("proc/", h.process(name, 1, 0, 0), "/statm"), "900 30 20 1 0 1 0\n")
	}
	h.process("vim", 1, 34816, 0)
	h.pid = 899_000
	h.process("just-begun", 1, 0, 0)
	r := h.after(2)
	require.Equal(t, []string{"nginx", "redis_server"}, r.services())
	r.is("svc_mem_nginx", float64(20*os.Getpagesize()))
	h.remove("proc/1")
	h.remove("proc/3")
	r = h.after(2)
	r.is("svc_up_redis_server", 0)
	r.is("svc_restarts_nginx", 0)
	h.process("redis-server", 1, 0, 0)
	r = h.sample()
	r.is("svc_up_redis_server", 1)
	r.is("svc_restarts_redis_server", 1)
}

func TestTheLargestAreKeptAndTheRestNamed(t *testing.T) {
	h := newServiceHost(t)
	for i := range services.MaxServices + 1 {
		h.start(fmt.Sprintf("system.slice/s%d.service", i), "s", (i+1)*mib)
	}
	r := h.sample()
	require.Len(t, r.services(), services.MaxServices)
	require.Contains(t, r.health("services").Note, "2 services are left out, of which the largest are s0, cron")
	h.write("usr/lib/systemd/system/web.service", "")
	h.start(web, "nginx", 900*mib)
	r = h.sample()
	r.is("svc_up_web", 1)
	r.absent("svc_up_s1")
}

func TestBulkTenThousandTransientUnitsCrowdOutNothing(t *testing.T) {
	h := newServiceHost(t)
	names, note := map[string]bool{}, ""
	const batches, each = 100, 100
	for batch := range batches {
		h.seconds.Add(24*3600/batches - 180)
		h.sample()
		for i := range each {
			h.write(fmt.Sprintf("%ssystem.slice/run-u%d.service/cgroup.procs", cgroups, batch*each+i), "101\n")
		}
		r := h.after(2)
		for _, label := range r.services() {
			names[label], note = true, r.health("services").Note
		}
		for i := range each {
			h.stop(fmt.Sprintf("system.slice/run-u%d.service", batch*each+i))
		}
	}
	require.LessOrEqual(t, len(names), 1+2*services.MaxNewcomers) // The day ends, and its first places are given again.
	require.Contains(t, note, "services are left out")
	h.write("usr/lib/systemd/system/web.service", "")
	h.start(web, "nginx", mib)
	r := h.sample()
	r.is("svc_up_web", 1)
	r.is("svc_up_cron", 1)
	saved, err := os.ReadFile(filepath.Join(h.root, "services.json"))
	require.NoError(t, err)
	require.LessOrEqual(t, strings.Count(string(saved), `"label"`), 2+services.MaxNewcomers)
}

func TestOldStateMissesItsServices(t *testing.T) {
	oldstate.Each(t, oldstate.Daemon, func(t *testing.T, old oldstate.State) {
		old.Since(t, 2)
		root := t.TempDir()
		write(t, fmt.Sprintf("%s/var/lib/docker/containers/%012x%052x/config.v2.json", root, 1, 0), "") // Without it, the container was removed on purpose.
		host := newHost(t, Settings{Root: root, StateDir: old.Daemon, Now: func() time.Time { return old.Written }})
		sample(t, host, time.Minute)
		r := sample(t, host, time.Minute)
		require.Equal(t, []string{"shop_db", "web"}, r.services())
		r.is("svc_up_web", 0)
		up, _ := r.find("svc_up_shop_db")
		require.Equal(t, "shop-db", up.Subject.Name)
	})
}

func TestDamageToTheListOfServicesIsToldOnce(t *testing.T) {
	h := newServiceHost(t)
	h.stop("system.slice/cron.service")
	h.write("services.json", "{")
	require.Contains(t, h.sample().health("services").Problem, "services.json was damaged")
	h.startDaemon()
	require.Empty(t, h.sample().health("services").Problem)
}

// FuzzServices has a saved list of services, a cgroup's name, and one text as each file of that cgroup and its runtime.
func FuzzServices(f *testing.F) {
	id := strings.Repeat("a", 64)
	f.Add(`{"version":1,"services":[{"name":"w","label":"web","origin":"unit","anchor":"/x","established":true,"last_up":"2001-09-09T00:00:00Z"},null]}`,
		`a\x2db.service`, "usage_usec 5\nnr_periods 6\nnr_throttled 2\nanon 4\n8:0 rbytes=600 wbytes=1\noom_kill 1\n")
	f.Add("", "docker-"+id+".scope", `{"Name":"/shop","Config":{"Labels":{"com.docker.swarm.service.name":"x"}}}`)
	f.Add("", "web.service", "6,9,5,-;oom-kill:constraint=CONSTRAINT_MEMCG,oom_memcg=/x,task_memcg=/system.slice/web.service,task=a,pid=4,uid=3\n")
	f.Add("", "web.service", "anon "+strings.Repeat("9", 400))
	f.Fuzz(func(t *testing.T, saved, name, text string) {
		if len(name) > 200 || strings.ContainsAny(name, "/\x00") {
			return
		}
		h, cgroup := newServiceHost(t), "system.slice/x"+name
		if strings.HasPrefix(name, "docker-") {
			cgroup = "system.slice/" + name
		}
		h.write("services.json", saved)
		h.write("var/lib/docker/containers/"+id+"/config.v2.json", text)
		h.start(cgroup, "a", mib)
		for range 3 {
			r, seen := h.sample(), map[string]bool{}
			require.NotContains(t, r.health("services").Problem, "no reading")
			for _, reading := range r.Readings {
				require.NoError(t, feed.ValidName(reading.Name))
				require.False(t, seen[reading.Name] || reading.Known && (math.IsNaN(reading.Value) || math.IsInf(reading.Value, 0)), "%+v", reading)
				seen[reading.Name] = true
			}
			for _, file := range []string{"cpu.stat", "memory.stat", "memory.max", "memory.events", "io.stat"} {
				h.write(cgroups+cgroup+"/"+file, text)
			}
			h.write("dev/kmsg", text)
		}
	})
}

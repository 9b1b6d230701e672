package sensors

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// The files and lines in these tests have the shape that each runtime, systemd or the kernel gives them.

func containerID(digit string) string { return strings.Repeat(digit, 64) }

// dockerRun starts a container whose state is under root. config is the end of its Config.
func (h *serviceHost) dockerRun(root, id, name, config string, autoRemove bool) (cgroup, folder string) {
	cgroup, folder = "system.slice/docker-"+id+".scope", root+"/containers/"+id
	h.write(folder+"/config.v2.json", fmt.Sprintf(`{"StreamConfig":{},"State":{"Running":true,"Paused":false,"Restarting":false,"OOMKilled":false,"Pid":1746,"ExitCode":0},`+
		`"ID":%q,"Config":{"Hostname":"h",%s},"Name":"/%s","RestartCount":0,"HasBeenManuallyStopped":false}`, id, config, name))
	h.write(folder+"/hostconfig.json", fmt.Sprintf(`{"Binds":null,"RestartPolicy":{"Name":"no","MaximumRetryCount":0},"AutoRemove":%v}`, autoRemove))
	h.start(cgroup, "app", mib)
	return cgroup, folder
}

func (h *serviceHost) conmon(id, name string, cleanup ...string) (bundle string) {
	bundle = "/var/lib/containers/storage/overlay-containers/" + id + "/userdata"
	h.write(bundle+"/config.json", "{}")
	words := []string{"/usr/bin/conmon", "--api-version", "1", "-c", id, "-u", id, "-r", "/usr/bin/crun", "-b", bundle, "-n", name, "--exit-command", "/usr/bin/podman"}
	for _, word := range append([]string{"container", "cleanup"}, cleanup...) {
		words = append(words, "--exit-command-arg", word)
	}
	h.write(fmt.Sprint("proc/", h.process("conmon", 1, 0, 0), "/cmdline"), strings.Join(words, "\x00")+"\x00")
	return bundle
}

func (h *serviceHost) log(records ...string) {
	file, err := os.OpenFile(filepath.Join(h.root, "dev/kmsg"), os.O_APPEND|os.O_WRONLY, 0)
	require.NoError(h, err)
	fmt.Fprintln(file, strings.Join(records, "\n"))
	require.NoError(h, file.Close())
}

const (
	detached    = `"AttachStdout":false`
	userManager = "user.slice/user-1000.slice/user@1000.service/"
)

func TestContainerThatDeletesItselfIsDownUnlessItWasAJob(t *testing.T) {
	h := newServiceHost(t)
	h.sample()
	run := func(digit, name, config string, autoRemove bool) (end func()) {
		cgroup, folder := h.dockerRun("var/lib/docker", containerID(digit), name, config, autoRemove)
		return func() { h.stop(cgroup); h.remove(folder) }
	}
	podman := func(digit, name, cgroup string) (end func()) {
		bundle := h.conmon(containerID(digit), name, "--rm")
		h.start(cgroup, "app", mib)
		return func() { h.stop(cgroup); h.remove(bundle) }
	}
	early := []func(){
		run("1", "cache", detached, true), run("2", "backup", `"AttachStdout":true`, true), run("3", "retired", detached, false),
		podman("4", "systemd-wiki", userManager+"app.slice/wiki.service/libpod-payload-"+containerID("4")),
		podman("5", "report", "machine.slice/libpod-"+containerID("5")+".scope"),
	}
	late := []func(){run("6", "foreground", `"AttachStdout":true`, true), podman("7", "shop", "machine.slice/libpod-"+containerID("7")+".scope")}
	require.Len(t, h.after(3).services(), 8)
	for _, end := range early {
		end()
	}
	r := h.after(2)
	require.Equal(t, []string{"cache", "cron", "foreground", "shop", "systemd_wiki"}, r.services())
	r.is("svc_up_cache", 0)
	r.is("svc_up_systemd_wiki", 0)

	for range 2 {
		h.seconds.Add(12 * 3600)
		h.after(2)
	}
	h.startDaemon()
	h.after(2)
	for _, end := range late {
		end()
	}
	r = h.after(2)
	r.is("svc_up_foreground", 0)
	r.is("svc_up_shop", 0)
}

func TestServiceThatIsDownSaysWhetherItWasStoppedOrFailed(t *testing.T) {
	h := newServiceHost(t)
	h.write("run/systemd/system/.keep", "")
	shown, want := []string{}, map[string]string{}
	for name, c := range map[string][2]string{
		"stopped": {"Result=success\nExecMainCode=2\nExecMainStatus=15\nActiveState=inactive", "systemd saw no failure: it was stopped, or exited cleanly"},
		"crashed": {"Result=core-dump\nExecMainCode=3\nExecMainStatus=11\nActiveState=failed", "systemd says that it failed (core-dump), by SIGSEGV"},
		"looping": {"Result=exit-code\nExecMainCode=1\nExecMainStatus=3\nActiveState=activating", "systemd says that it failed (exit-code), with exit status 3"},
		"between": {"Result=success\nExecMainCode=0\nExecMainStatus=0\nActiveState=activating", ""},
	} {
		h.start("system.slice/"+name+".service", name, mib)
		shown, want[name] = append(shown, c[0]+"\nId="+name+".service\n"), c[1]
	}
	h.write("usr/bin/systemctl", "#!/bin/sh\necho \"$*\" >>\"$0.calls\"\ncat <<END\n"+strings.Join(shown, "\n")+"END\n")
	require.NoError(t, os.Chmod(filepath.Join(h.root, "usr/bin/systemctl"), 0o755))
	db, dbFolder := h.dockerRun("var/lib/docker", containerID("1"), "db", detached, false)
	api, apiFolder := h.dockerRun("var/lib/docker", containerID("2"), "api", detached, false)
	h.sample()
	require.NoFileExists(t, filepath.Join(h.root, "usr/bin/systemctl.calls"))

	for name := range want {
		h.stop("system.slice/" + name + ".service")
	}
	h.stop(db)
	h.stop(api)
	h.write(dbFolder+"/config.v2.json", `{"State":{"Running":false,"ExitCode":137},"Name":"/db","HasBeenManuallyStopped":true}`)
	h.write(apiFolder+"/config.v2.json", `{"State":{"Running":true,"Restarting":true,"ExitCode":139},"Name":"/api","HasBeenManuallyStopped":false}`)
	want["db"], want["api"] = "Docker says that it was stopped on request", "Docker says that it exited with status 139"
	for _, r := range []result{h.sample(), h.after(15)} {
		for name, ending := range want {
			require.Equal(t, ending, r.details("svc_up_"+name), name)
		}
	}
	calls, err := os.ReadFile(filepath.Join(h.root, "usr/bin/systemctl.calls"))
	require.NoError(t, err)
	require.Equal(t, []int{10, 1}, []int{strings.Count(string(calls), "\n"), strings.Count(string(calls), "crashed.service")})
	h.start("system.slice/crashed.service", "crashed", mib)
	require.Empty(t, h.sample().details("svc_up_crashed"))
}

func TestContainersOfEachRuntimeAndSchedulerHaveStableNames(t *testing.T) {
	h := newServiceHost(t)
	shim := func(config string) {
		h.write(fmt.Sprint("proc/", h.process("containerd-shim", 1, 0, 0), "/cwd/config.json"), config)
	}
	hostname := func(root, digit string) string {
		return `{"mounts":[{"destination":"/proc","source":"proc"},{"destination":"/etc/hostname","source":"` + root + "/containers/" + containerID(digit) + `/hostname"}]}`
	}
	shim(hostname("/home/u/.local/share/docker", "1"))
	h.dockerRun("home/u/.local/share/docker", containerID("1"), "rootless", detached, false)
	shim(`{"annotations":{"nerdctl/name":"proxy"}}`)
	h.start("system.slice/nerdctl-"+containerID("2")+".scope", "envoy", mib)
	h.dockerRun("var/lib/docker", containerID("3"), "ecs-shop-24-api-a8e495e8baede1c0ad01",
		`"Labels":{"com.amazonaws.ecs.container-name":"api","com.amazonaws.ecs.task-definition-family":"shop"}`, false)
	const allocation = "8f03e412-4382-4aea-923a-ca126495f665"
	h.dockerRun("var/lib/docker", containerID("4"), "redis-"+allocation, `"Labels":{"com.hashicorp.nomad.alloc_id":"`+allocation+`"}`, false)
	h.conmon(containerID("5"), "0123456789ab-infra")
	h.start("machine.slice/machine-libpod_pod_"+containerID("0")+".slice/libpod-"+containerID("5")+".scope", "catatonit", mib)
	h.start("lxc.payload/guest", "systemd", mib)
	// Files that are not the container's own name nothing, and hold nothing up.
	shim(hostname("/srv", "6"))
	h.write("srv/containers/"+containerID("6")+"/config.v2.json", `{"Name":"private"}`)
	h.start("docker/"+containerID("6"), "memcached", mib)
	shim("")
	pipe := filepath.Join(h.root, fmt.Sprint("proc/", h.pid, "/cwd/config.json"))
	require.NoError(t, os.Remove(pipe))
	require.NoError(t, syscall.Mkfifo(pipe, 0o600))
	h.start("docker/"+containerID("7"), "varnish", mib)
	require.Equal(t, []string{"cron", "guest", "memcached", "proxy", "redis", "rootless", "shop_api", "varnish"}, h.after(3).services())
}

func TestPodsAreFoundUnderEachCgroupDriverAndKeepLongNames(t *testing.T) {
	const uid, workload = "6a4ce4a0_ba47_11ea_b2a7_0cc47ac5979e", "prometheus-operator-kube-state-metrics-for-all-teams"
	const slice = "kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod" + uid + ".slice"
	for pod, forms := range map[string][]string{
		"kubepods/burstable/pod" + uid: {"kubepods/burstable/pod" + uid + "/ID", "kubepods/burstable/pod" + uid + "/crio-ID"},
		slice:                          {slice + "/crio-ID.scope", "system.slice/kubepods-burstable-pod" + uid + ".slice:cri-containerd:ID"},
	} {
		h := newServiceHost(t)
		h.write(cgroups+pod+"/cgroup.procs", "")
		for i, name := range []string{workload + "-5d8f7x2k4p", workload + "-7c66bqq9zt"} {
			id := containerID(fmt.Sprint(i))
			cgroup := strings.Replace(forms[i], "ID", id, 1)
			h.write("var/log/containers/"+name+"_ops_main-"+id+".log", "")
			h.start(cgroup, "app", mib)
			h.start(pod+"/crio-conmon-"+id+".scope", "conmon", mib)
			require.Len(t, h.after(2).services(), 2, cgroup)
			h.stop(cgroup)
		}
		const up = "svc_up_ops_prometheus_operator_kube_state_metri"
		reading, _ := h.after(2).find(up)
		require.Equal(t, "ops/"+workload+"/main", reading.Subject.Name)
		h.sample().is(up, 0)
		h.stop(pod)
		h.after(16).absent(up)
	}
}

func TestUnitsAreEnabledEscapedAndMaskedAsSystemdDoesIt(t *testing.T) {
	h := newServiceHost(t)
	const escaped = `wg-quick@to\x2doffice.service`
	links := map[string]string{
		"system.slice/system-postgresql.slice/postgresql@15-main.service": "run/systemd/generator/postgresql.service.wants/postgresql@15-main.service",
		`system.slice/system-wg\x2dquick.slice/` + escaped:                "etc/systemd/system/network.target.requires/" + escaped,
	}
	h.sample()
	for cgroup, link := range links {
		h.write(link, "")
		h.start(cgroup, "app", mib)
	}
	for _, file := range []string{"podman.service", "podman.socket", "web.service"} {
		h.write("usr/lib/systemd/system/"+file, "")
	}
	h.start("system.slice/podman.service", "podman", mib)
	h.start(web, "nginx", mib)
	r := h.sample()
	require.Equal(t, []string{"cron", "podman", "postgresql_15_main", "web", "wg_quick_to_office"}, r.services())
	tunnel, _ := r.find("svc_up_wg_quick_to_office")
	require.Equal(t, escaped, tunnel.Subject.Unit, "what systemctl takes")
	activated, _ := r.find("svc_up_podman")
	require.True(t, activated.Harmless.Low, "it ends when it is idle")

	for cgroup, link := range links {
		h.remove(link)
		h.stop(cgroup)
	}
	h.write("run/systemd/system/.keep", "")
	require.NoError(t, os.Symlink(os.DevNull, filepath.Join(h.root, "run/systemd/system/web.service")))
	h.stop(web)
	require.Equal(t, []string{"cron", "podman"}, h.sample().services())
}

func TestKillIsNamedOnceFromEachFormOfTheKernelsLog(t *testing.T) {
	const (
		sizes   = " total-vm:1060000kB, anon-rss:31000kB, file-rss:0kB, shmem-rss:0kB"
		byLimit = "3,9,5514,-;Memory cgroup out of memory: Killed process PID (php-fpm)" + sizes + ", UID:33 pgtables:112kB oom_score_adj:0"
		summary = "6,8,5513,-,caller=T7;oom-kill:constraint="
		cgroup  = `system.slice/a\x2db.service`
	)
	for _, c := range []struct {
		want    string
		records []string
	}{
		{"php-fpm (PID PID) at a cgroup's memory limit", []string{byLimit}},
		{"php-fpm (PID PID) for want of memory", []string{
			"3,8,5513,-;Out of memory: Kill process PID (php-fpm) score 900 or sacrifice child", "3,9,5514,-;Killed process PID (php-fpm), UID 33," + sizes,
		}},
		{"php-fpm (PID PID), as the host ran out of memory", []string{summary + "CONSTRAINT_NONE,nodemask=(null),task=php-fpm,pid=PID,uid=33"}},
		{"php-fpm (PID PID) at a cgroup's memory limit", []string{
			summary + "CONSTRAINT_MEMCG,nodemask=(null),cpuset=/,mems_allowed=0,oom_memcg=/system.slice,task_memcg=/system.slice,task=php-fpm,pid=PID,uid=33", byLimit, byLimit,
		}},
		{"café (PID 9), as the host ran out of memory", []string{
			summary + `CONSTRAINT_NONE,nodemask=(null),cpuset=/,mems_allowed=0-1,global_oom,task_memcg=/system.slice/a\x5cx2db.service,task=caf\xc3\xa9,pid=9,uid=0`,
		}},
		{"", []string{"1" + byLimit}}, // A program wrote it.
		{"", []string{strings.Replace(byLimit, "php-fpm", "other", 1)}},
	} {
		h := newServiceHost(t)
		h.start(cgroup, "php-fpm", mib)
		pid := strings.NewReplacer("PID PID", fmt.Sprint("PID ", h.pid), "PID", fmt.Sprint(h.pid))
		h.sample()
		h.log(pid.Replace(strings.Join(c.records, "\n")))
		h.stop(cgroup)
		want := strings.Replace(c.want, "PID PID", pid.Replace("PID PID"), 1)
		require.Equal(t, want, strings.TrimPrefix(h.sample().details("svc_oom_a_b"), "the kernel killed "))
	}
}

func TestTrafficThroughStackedDevicesCountsOnce(t *testing.T) {
	h := newServiceHost(t)
	for _, link := range []string{"253:0/slaves/sda2", "253:0/holders/dm-1", "253:1/slaves/dm-0"} {
		h.write("sys/dev/block/"+link, "")
	}
	h.start(web, "nginx", mib)
	h.write(cgroups+web+"/io.stat", "")
	h.sample()
	for i, c := range []struct{ top, bottom int }{{600, 600}, {1200, 600}} { // Encryption's writes reach the disk from another cgroup.
		h.write(cgroups+web+"/cpu.stat", fmt.Sprintf("usage_usec %d\n", i+1))
		h.write(cgroups+web+"/io.stat", fmt.Sprintf("253:1 rbytes=0 wbytes=%d rios=0\n253:0 rbytes=0 wbytes=%[1]d rios=0\n253:2 8:0 rbytes=0 wbytes=%d rios=0\n", c.top, c.bottom))
		h.sample().is("svc_io_web", 10)
	}
}

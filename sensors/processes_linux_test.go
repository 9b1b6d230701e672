package sensors

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"homeostat/internal/testutil/testenv"
)

func (f *fixture) process(pid int, name, state string) {
	f.write(fmt.Sprintf("proc/%d/stat", pid), fmt.Sprintf("%d (%s) %s 1 1 1 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 7 4096 1 0\n", pid, name, state))
}

func (r result) processes() float64 { return r.value("rootprocs") + r.value("otherprocs") }

// start runs a process until the test ends.
func start(t testing.TB, cmd *exec.Cmd) {
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
}

// inChild reports whether this is the test's second run. If not, it makes that run, as root
// with the given attributes, and requires it to pass.
func inChild(t *testing.T, attributes syscall.SysProcAttr) bool {
	const marker = "HOMEOSTAT_TEST_CHILD"
	if os.Getenv(marker) != "" {
		return true
	}
	testenv.NeedRoot(t)
	cmd := exec.Command("/proc/self/exe", "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env, cmd.SysProcAttr = append(os.Environ(), marker+"=1"), &attributes
	output, err := cmd.CombinedOutput()
	if os.IsPermission(err) {
		testenv.Unavailable(t, "root is confined here: %v", err)
	}
	require.NoError(t, err, "%s", output)
	require.Contains(t, string(output), "--- PASS: "+t.Name())
	return false
}

// isolated gives a child its own processes, mounts and network. It must then call isolate.
var isolated = syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWPID | unix.CLONE_NEWNET, Unshareflags: unix.CLONE_NEWNS}

func isolate(t *testing.T) {
	require.Equal(t, 1, os.Getpid())
	require.NoError(t, unix.Mount("proc", "/proc", "proc", 0, ""))
	require.NoError(t, exec.Command(testenv.NeedProgram(t, "ip"), "link", "set", "lo", "up").Run())
}

const nobody = 65534

// asNobody runs work with the rights of an ordinary user, which also makes the process undumpable.
func asNobody(t *testing.T, work func()) {
	require.NoError(t, syscall.Setgroups(nil))
	require.NoError(t, syscall.Setresgid(nobody, nobody, 0))
	require.NoError(t, syscall.Setresuid(nobody, nobody, 0))
	defer func() { require.NoError(t, syscall.Setresuid(0, 0, 0)) }()
	work()
}

func TestOddProcessNamesDoNotShiftTheState(t *testing.T) {
	f := newFixture(t, Measure{Name: "plex", Process: "Plex Media Server"}, Measure{Name: "pam", Process: "(sd-pam)"},
		Measure{Name: "odd", Process: "a) R 1"})
	f.process(1, "Plex Media Serv", "S")
	f.process(2, "(sd-pam)", "S")
	f.process(3, "a) R 1", "Z")
	f.process(4, "a) Z 1", "R")
	got := f.sample()
	for name, want := range map[string]float64{"zombies": 1, "plex": 1, "pam": 1, "odd": 0} {
		got.is(name, want)
	}
}

func TestBlockingCommandLineIsNeverRead(t *testing.T) {
	f := newFixture(t, Measure{Name: "stuck", Process: "a-name-longer-than-the-kernel-keeps"})
	f.process(1, "a-name-longer-t", "D")
	require.NoError(t, unix.Mkfifo(filepath.Join(f.root, "proc/1/cmdline"), 0o644))
	got := f.sample()
	got.is("stuck", 1)
	require.EqualValues(t, 1, got.processes())
}

func TestVanishingProcessesAreSkippedSilently(t *testing.T) {
	f := newFixture(t, Measure{Name: "init", Process: "init"})
	f.process(1, "init", "S")
	require.NoError(t, os.Symlink("gone", filepath.Join(f.root, "proc/2")))
	require.NoError(t, os.Mkdir(filepath.Join(f.root, "proc/3"), 0o755))
	// A status file that is opened after its process has ended fails with ESRCH.
	ended := exec.Command("true")
	require.NoError(t, ended.Start())
	held, err := os.Open(fmt.Sprintf("/proc/%d/stat", ended.Process.Pid))
	require.NoError(t, err)
	defer held.Close()
	require.NoError(t, ended.Wait())
	require.NoError(t, os.Mkdir(filepath.Join(f.root, "proc/4"), 0o755))
	require.NoError(t, os.Symlink("/proc/self/fd/"+strconv.Itoa(int(held.Fd())), filepath.Join(f.root, "proc/4/stat")))
	got := f.sample()
	got.is("init", 1)
	got.is("zombies", 0)
	require.Empty(t, got.health("processes").Problem)
}

func TestUsersAreCountedWithoutUtmp(t *testing.T) {
	f := newFixture(t)
	f.process(1, "init", "S")
	f.process(2, "sh", "S")
	f.sample().is("users", 1)
}

func TestZombiesAreFoundWithinSixteenSamplesAndForgottenAtOnce(t *testing.T) {
	f := newFixture(t)
	all := func(state string) {
		for pid := 1; pid <= 40; pid++ {
			f.process(pid, "worker", state)
		}
	}
	all("S")
	f.sample().is("zombies", 0)
	all("Z")
	for range 15 {
		f.sample()
	}
	f.sample().is("zombies", 40)
	all("S")
	f.sample().is("zombies", 0)
}

func TestUndumpableProcessCountsForItsTrueOwner(t *testing.T) {
	if !inChild(t, isolated) {
		return
	}
	isolate(t)
	start(t, exec.Command("sleep", "600"))
	asNobody(t, func() {
		require.NoError(t, unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0))
		var inside unix.Stat_t
		require.NoError(t, unix.Stat("/proc/1/stat", &inside))
		require.Zero(t, inside.Uid, "the files inside are root's")
		got := sample(t, newHost(t, Settings{}), time.Minute)
		got.is("users", 2)
		got.is("rootprocs", 1)
		got.is("otherprocs", 1)
	})
}

func TestHiddenProcessesAreNoted(t *testing.T) {
	f := newFixture(t)
	f.process(700, "mine", "S")
	f.write("proc/net/tcp", "heading\n")
	f.write("proc/net/udp", "heading\n")
	got := f.sample()
	require.Contains(t, got.health("processes").Note, "hidepid")
	require.Contains(t, got.health("sockets").Note, "not counted")
}

func TestCommandsInheritNoAmbientCapabilities(t *testing.T) {
	if !inChild(t, syscall.SysProcAttr{AmbientCaps: []uintptr{unix.CAP_NET_RAW}}) {
		return
	}
	const line = "sed -n 's/^CapAmb:\t//p' /proc/self/status"
	inherited, err := exec.Command("sh", "-c", line).Output()
	require.NoError(t, err)
	require.Equal(t, "0000000000002000\n", string(inherited))
	newFixture(t, Measure{Name: "ambient", Command: line}).sample().is("ambient", 0)
}

func BenchmarkSampleWith2000ProcessesAnd10000Sockets(b *testing.B) {
	for range 2000 {
		start(b, exec.Command("sleep", "600"))
	}
	port := connect(b, "127.0.0.1", 5000) // each has two ends on this host
	watched := map[string]uint16{"load": port}
	for _, test := range []struct {
		name     string
		settings Settings
	}{
		{"all", Settings{Ports: watched}},
		{"port unwatched", Settings{}},
		{"no sockets", Settings{Off: []string{"*_in", "*_out"}}},
		{"no processes", Settings{Ports: watched, Off: []string{"users", "*procs", "zombies"}}},
		{"named process", Settings{Ports: watched, Measures: []Measure{{Name: "sleepers", Process: "sleep"}}}},
	} {
		b.Run(test.name, func(b *testing.B) {
			host := newHost(b, test.settings)
			for range 2 { // the first samples look at every process
				sample(b, host, time.Minute)
			}
			b.ReportAllocs()
			before := cpuTime(b)
			for b.Loop() {
				sample(b, host, time.Minute)
			}
			b.ReportMetric((cpuTime(b)-before).Seconds()*1000/float64(b.N), "cpu-ms/op")
		})
	}
}

func cpuTime(b *testing.B) time.Duration {
	var usage unix.Rusage
	require.NoError(b, unix.Getrusage(unix.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func TestLongRunningProcessThatBecomesAZombieIsNoticed(t *testing.T) {
	if !inChild(t, isolated) {
		return
	}
	isolate(t)
	child := exec.Command("sleep", "600")
	require.NoError(t, child.Start())
	host := newHost(t, Settings{})
	for range 3 {
		sample(t, host, time.Minute).is("zombies", 0)
	}
	require.NoError(t, child.Process.Kill())
	require.NoError(t, unix.Waitid(unix.P_PID, child.Process.Pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil))
	for range 15 {
		sample(t, host, time.Minute)
	}
	sample(t, host, time.Minute).is("zombies", 1)
}

func TestProgramsThatShareTheirFirstFifteenBytesAreToldApart(t *testing.T) {
	dir, stem := t.TempDir(), fmt.Sprintf("w%014d-", os.Getpid())
	program, err := os.ReadFile(testenv.NeedProgram(t, "sleep"))
	require.NoError(t, err)
	syscall.ForkLock.RLock() // A child that inherited an open file would make it "text file busy".
	require.NoError(t, os.WriteFile(dir+"/"+stem+"program", program, 0o755))
	require.NoError(t, os.WriteFile(dir+"/"+stem+"script", []byte("#!/bin/sh\nread -r line\n"), 0o755))
	syscall.ForkLock.RUnlock()
	var measures []Measure
	for _, name := range []string{"program", "script", "absent"} {
		measures = append(measures, Measure{Name: name, Process: stem + name})
		if name == "absent" {
			continue
		}
		cmd := exec.Command(dir+"/"+stem+name, "600")
		_, err := cmd.StdinPipe()
		require.NoError(t, errors.Join(err, cmd.Start()))
		t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	}
	host := newHost(t, Settings{Measures: measures, Packets: Packets{Off: true}})
	testenv.Eventually(t, "each to be counted under its own name alone", func() bool {
		counts := map[string]float64{}
		for _, r := range host.Sample(t.Context()).Readings {
			counts[r.Name] = r.Value
		}
		return counts["program"] == 1 && counts["script"] == 1 && counts["absent"] == 0
	})
}

func TestCountFollowsEveryStartAndEndThoughProcIsNotAlwaysListed(t *testing.T) {
	if !inChild(t, isolated) {
		return
	}
	isolate(t)
	host, random := newHost(t, Settings{}), rand.New(rand.NewPCG(1, 2))
	var running []*exec.Cmd
	for step := range 60 {
		if step%10 == 0 { // PIDs leap ahead, or go round.
			require.NoError(t, os.WriteFile("/proc/sys/kernel/ns_last_pid", []byte(strconv.Itoa(300+random.IntN(5000))), 0))
		}
		for range random.IntN(4) {
			running = append(running, exec.Command("sleep", "600"))
			start(t, running[len(running)-1])
		}
		if i := random.IntN(2 * (len(running) + 1)); i < len(running) {
			require.NoError(t, running[i].Process.Kill())
			require.Error(t, running[i].Wait())
			running = slices.Delete(running, i, i+1)
		}
		require.EqualValues(t, 1+len(running), sample(t, host, time.Minute).processes(), "step %d", step)
	}
}

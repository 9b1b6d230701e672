package sensors

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"homeostat/sensors/internal/procs"
	"homeostat/sensors/internal/sensing"

	"github.com/stretchr/testify/require"
)

func netDev(received map[string]int64) string {
	var text strings.Builder
	text.WriteString("Inter-| Receive | Transmit\n face |bytes\n")
	for name, count := range received {
		fmt.Fprintf(&text, "%s: %d 0 0 0 0 0 0 0 5 0 0 0 0 0 0 0\n", name, count)
	}
	return text.String()
}

func TestUnreadableHostIsUnknownAndNeverZero(t *testing.T) {
	got := newFixture(t).sample()
	for _, name := range []string{"users", "rootprocs", "loadavg", "cpu", "mem_used", "diskfree", "net_in", "www_in"} {
		got.unknown(name)
	}
	require.Contains(t, got.health("processes").Detail, "check that /proc is mounted")
}

func TestWhatAHostLacksIsAbsentAndNoFault(t *testing.T) {
	f := newFixture(t)
	f.write("proc/meminfo", "MemTotal: 1000 kB\nMemFree: 100 kB\nMemAvailable: 250 kB\nSwapTotal: 0 kB\n")
	got := f.sample()
	got.is("mem_used", 75)
	got.is("mem_free", 102400)
	for name, sensor := range map[string]string{"swap_used": "memory", "pressure_io": "pressure", "conntrack": "conntrack"} {
		got.absent(name)
		require.Empty(t, got.health(sensor).Problem)
	}
}

func TestPressureSwapAndConntrackArePercentages(t *testing.T) {
	f := newFixture(t)
	f.write("proc/meminfo", "MemTotal: 1000 kB\nMemAvailable: 250 kB\nSwapTotal: 400 kB\nSwapFree: 300 kB\n")
	f.write("proc/sys/net/netfilter/nf_conntrack_count", "50\n")
	f.write("proc/sys/net/netfilter/nf_conntrack_max", "1000\n")
	f.write("proc/pressure/io", "some avg10=0.00 avg60=0.00 avg300=0.00 total=1000000\n")
	f.sample().unknown("pressure_io")
	f.write("proc/pressure/io", "some avg10=0.00 avg60=0.00 avg300=0.00 total=1300000\n")
	got := f.sample()
	got.is("pressure_io", 30)
	got.is("swap_used", 25)
	got.is("conntrack", 5)
}

func TestThermalZoneIsWatchedOnceItHasAnswered(t *testing.T) {
	f := newFixture(t)
	f.write("sys/class/thermal/thermal_zone0/temp", "")
	f.write("sys/class/thermal/thermal_zone1/temp", "47500\n")
	got := f.sample()
	got.absent("temp0")
	got.is("temp1", 47.5)
	require.Empty(t, got.health("temperature").Problem)
	f.write("sys/class/thermal/thermal_zone1/temp", "")
	got = f.sample()
	got.unknown("temp1")
	require.Contains(t, got.health("temperature").Problem, "temp1")
}

func TestCounterResetGivesAGap(t *testing.T) {
	f := newFixture(t)
	for _, count := range []int64{9e9, 120} {
		f.write("proc/net/dev", netDev(map[string]int64{"eth0": count}))
		got := f.sample()
		got.unknown("net_in")
		require.Empty(t, got.health("network").Problem)
	}
	require.NoError(t, f.host.Reconfigure(f.settings()), "a reload keeps the baseline")
	f.write("proc/net/dev", netDev(map[string]int64{"eth0": 500}))
	f.sample().is("net_in", 380)
}

func TestIOWaitSteppingBackGivesNoSpike(t *testing.T) {
	f := newFixture(t)
	cpu := func(user, idle, ioWait int) result {
		f.write("proc/stat", fmt.Sprintf("cpu  %d 0 0 %d %d 0 0 0 0 0\nbtime 1700000000\n", user, idle, ioWait))
		return f.sample()
	}
	cpu(1000, 9000, 548282)
	got := cpu(1025, 9076, 548281)
	got.is("iowait", 0)
	got.is("cpu", 25)
	cpu(1025, 9166, 548291).is("iowait", 10)
	cpu(1, 2, 3).unknown("cpu")
	booted, _ := f.host.BootTime()
	require.EqualValues(t, 1700000000, booted.Unix())
}

func TestInterfacesThatComeAndGoAddNoSeriesAndNoTraffic(t *testing.T) {
	f := newFixture(t)
	f.write("proc/net/dev", netDev(map[string]int64{"eth0": 0}))
	series := len(f.sample().Readings)
	for round := int64(1); round <= 20; round++ {
		interfaces := map[string]int64{"eth0": 100 * round, "lo": 1e6 * round}
		for i := range 500 {
			interfaces[fmt.Sprintf("veth%d_%d", round, i)] = 1e9
		}
		f.write("proc/net/dev", netDev(interfaces))
		got := f.sample()
		got.is("net_in", 100)
		require.Len(t, got.Readings, series)
	}
}

func TestStackedDevicesAreNotCountedTwice(t *testing.T) {
	f := newFixture(t)
	f.write("sys/block/sda/device", "")
	f.write("sys/class/net/eth0/device", "")
	var got result
	for _, n := range []int64{0, 10} {
		row := fmt.Sprintf(" %d 0 %d 0 %d 0 %d 0 0 0 0\n", n, 8*n, 2*n, 4*n)
		f.write("proc/diskstats", "8 0 sda"+row+"8 1 sda1"+row+"253 0 dm-0"+row)
		f.write("proc/net/dev", netDev(map[string]int64{"eth0": n, "br0": n}))
		got = f.sample()
	}
	for name, want := range map[string]float64{"io_reads": 10, "io_writes": 20, "io_readdata": 40960, "io_writtendata": 20480, "net_in": 10} {
		got.is(name, want)
	}
}

func TestPathsToOneDiskAndFunctionsUnderOneInterfaceAreNotCountedTwice(t *testing.T) {
	f := newFixture(t)
	for _, device := range []string{
		"block/nvme0n1", "block/nvme0c0n1", "block/nvme0c1n1", "block/nvme1n1",
		"class/net/eth0", "class/net/enP1s1", "class/net/enP1s1/master", "class/net/bonded",
	} {
		f.write("sys/"+device+"/device", "")
	}
	f.write("sys/class/net/bonded/master/mtu", "")
	var got result
	for _, n := range []int64{0, 10} {
		row := func(name string, reads int64) string {
			return fmt.Sprintf("259 0 %s %d 0 0 0 0 0 0 0 0 0 0\n", name, reads)
		}
		f.write("proc/diskstats", row("nvme0n1", 3*n)+row("nvme0c0n1", n)+row("nvme0c1n1", 2*n)+row("nvme1n1", 4*n))
		f.write("proc/net/dev", netDev(map[string]int64{"eth0": 2 * n, "enP1s1": n, "bonded": 4 * n}))
		got = f.sample()
	}
	got.is("io_reads", 70)
	got.is("net_in", 60)
}

func TestMemorySaysWhenItIsAContainers(t *testing.T) {
	const gibibyte = 1 << 30
	limited := func(dir string) map[string]string {
		return map[string]string{
			dir + "/memory.max": "2147483648\n", dir + "/memory.current": "1073741824\n",
			dir + "/memory.stat": "file 536870912\ninactive_file 536870912\n",
		}
	}
	private := limited("sys/fs/cgroup")
	private["proc/1/cgroup"] = "0::/../../init.scope\n"
	for name, test := range map[string]struct {
		files    map[string]string
		confined bool
	}{
		"container": {limited("sys/fs/cgroup"), true},
		"container with cgroup v1": {map[string]string{
			"sys/fs/cgroup/memory/memory.limit_in_bytes": "2147483648\n", "sys/fs/cgroup/memory/memory.usage_in_bytes": "1073741824\n",
			"sys/fs/cgroup/memory/memory.stat": "total_inactive_file 536870912\n",
		}, true},
		"container without a limit":       {map[string]string{"sys/fs/cgroup/memory.max": "max\n"}, false},
		"service with a limit":            {limited("sys/fs/cgroup/system.slice/envd.service"), false},
		"service with a cgroup namespace": {private, false},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.write("proc/meminfo", "MemTotal: 67108864 kB\nMemAvailable: 33554432 kB\n")
			for path, text := range test.files {
				f.write(path, text)
			}
			got := f.sample()
			if !test.confined {
				got.is("mem_total", 64*gibibyte)
				require.Empty(t, got.health("memory").Note)
				return
			}
			got.is("mem_total", 2*gibibyte)
			got.is("mem_used", 25)
			require.Contains(t, got.health("memory").Note, "limit of 2.0 GiB, not the host's 64.0 GiB")
		})
	}
}

func TestCachesOfZFSAndTheKernelAreNotMemoryInUse(t *testing.T) {
	for name, files := range map[string]map[string]string{
		"ARC": {"proc/spl/kstat/zfs/arcstats": "9 1 0x01 147 39984 1 2\nname  type data\nc_min  4  1024\nsize  4  2098176\n"},
		"cgroup v2": {
			"sys/fs/cgroup/memory.max": "4096\n", "sys/fs/cgroup/memory.current": "4096\n",
			"sys/fs/cgroup/memory.stat": "inactive_file 1024\nslab_reclaimable 2048\nslab_unreclaimable 512\n",
		},
		"cgroup v1": {
			"sys/fs/cgroup/memory/memory.limit_in_bytes": "4096\n", "sys/fs/cgroup/memory/memory.usage_in_bytes": "4096\n",
			"sys/fs/cgroup/memory/memory.stat": "total_inactive_file 1024\n", "sys/fs/cgroup/memory/memory.kmem.usage_in_bytes": "2048\n",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.write("proc/meminfo", "MemTotal: 4096 kB\nMemAvailable: 1024 kB\n")
			for path, text := range files {
				f.write(path, text)
			}
			f.sample().is("mem_used", 25)
		})
	}
}

func TestEachDiskHasItsLatencyAndAStoppedOneIsNotIdle(t *testing.T) {
	f := newFixture(t)
	for name, readOnly := range map[string]string{"sda": "0", "sdb": "0", "dm-0": "0", "loop0": "1"} {
		f.write("sys/block/"+name+"/ro", readOnly)
		f.write("sys/block/"+name+"/size", "2048")
	}
	step := func(requests, milliseconds, inFlight, busy int) result {
		text := "8 16 sdb 0 0 0 0 0 0 0 0 0 0 0\n"
		for _, name := range []string{"sda", "sda1", "dm-0", "loop0"} {
			text += fmt.Sprintf("8 0 %s %d 0 0 %d %[2]d 0 0 0 %[4]d %d 0\n", name, requests, milliseconds, inFlight, busy)
		}
		f.write("proc/diskstats", text)
		return f.sample()
	}
	step(1, 5, 0, 5).unknown("disk_latency_sda")
	got := step(11, 2005, 0, 255)
	got.is("disk_latency_sda", 0.1)
	got.is("disk_busy_sda", 25)
	for _, label := range []string{"sdb", "sda1", "dm_0", "loop0"} {
		got.absent("disk_latency_" + label)
	}
	step(11, 2005, 3, 255).is("disk_latency_sda", 0)
	step(11, 2005, 3, 255).is("disk_latency_sda", 1)
	step(12, 7, 0, 300).unknown("disk_latency_sda")
}

func TestStealRetransmitsAndTheKernelsTables(t *testing.T) {
	f := newFixture(t)
	f.write("proc/sys/fs/file-nr", "960\t0\t9223372036854775807\n")
	f.write("proc/loadavg", "0.10 0.20 0.30 2/950 4321\n")
	f.write("proc/sys/kernel/pid_max", "1000\n")
	f.write("proc/sys/kernel/threads-max", "60000\n")
	var got result
	for n := range 2 {
		f.write("proc/stat", fmt.Sprintf("cpu %d 0 0 %d 0 0 0 %d 0 0\n", 10+10*n, 10+60*n, 10+30*n))
		f.write("proc/net/snmp", fmt.Sprintf("Ip: A\nIp: 1\nTcp: MaxConn RetransSegs InErrs\nTcp: -1 %d 9\n", 5+40*n))
		got = f.sample()
	}
	got.is("cpu_steal", 30)
	got.is("tcp_retransmits", 40)
	got.is("open_files", 960)
	got.is("pids", 950)
	files, _ := got.find("open_files")
	pids, _ := got.find("pids")
	require.Nil(t, files.LimitAbove)
	require.Equal(t, new(900.0), pids.LimitAbove)
}

func TestOnlyTheKernelsOwnNewErrorsAreCounted(t *testing.T) {
	f := newFixture(t)
	const old = "3,1,10,-;from before the start\n"
	f.write("dev/kmsg", old)
	f.sample().unknown("kernel_errors")
	f.write("dev/kmsg", old+"6,2,20,-;link is up\n11,3,30,-;a program's error\n3,4,40,-,caller=T1;I/O error; dev sda\n DEVICE=b8:0\n2,5,50,c;EXT4-fs error\n")
	got := f.sample()
	got.is("kernel_errors", 2)
	got.is("kernel_critical", 1)
	require.Equal(t, "I/O error; dev sda\nEXT4-fs error", got.details("kernel_errors"))
	got = f.sample()
	got.is("kernel_errors", 0)
	require.Empty(t, got.details("kernel_errors"))
}

func TestNewerBuiltInGivesWayToAMeasureOfItsName(t *testing.T) {
	file := t.TempDir() + "/number"
	write(t, file, "7")
	f := newFixture(t, Measure{Name: "open_files", File: file})
	f.write("proc/sys/fs/file-nr", "960 0 1000\n")
	got := f.sample()
	got.is("open_files", 7)
	require.Contains(t, got.health("kernel tables").Note, "open_files is left out")
}

func BenchmarkEachSensorOnThisHost(b *testing.B) {
	now := time.Now()
	for _, p := range (Settings{Packets: Packets{Off: true}}).builtin(new(procs.Table), sensing.NewNames(nil, now)) {
		b.Run(p.name, func(b *testing.B) {
			round := sensing.Round{Root: "/", Now: time.Now, Budget: time.Minute}
			for b.Loop() {
				round.Number++
				_, err := p.sensor.Read(b.Context(), round)
				require.NoError(b, err)
			}
		})
	}
}

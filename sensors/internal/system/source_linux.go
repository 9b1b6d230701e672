package system

import (
	"errors"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"github.com/prometheus/procfs"

	"homeostat/sensors/internal/sensing"
)

const hasIOWait = true

// nvmePath matches nvme0c1n2, which is controller 1's path to nvme0n2.
var nvmePath = regexp.MustCompile(`^(nvme\d+)c\d+(n\d+)$`)

func readBootTime(round sensing.Round) (uint64, error) {
	stat, err := fromProc(round, procfs.FS.Stat)
	return stat.BootTime, err
}

func readCPU(round sensing.Round) (cpuTimes, error) {
	stat, err := fromProc(round, procfs.FS.Stat)
	t := stat.CPUTotal
	if err == nil && t == (procfs.CPUStat{}) {
		err = errors.New("/proc/stat has no cpu line")
	}
	// User and nice time already include that of guests.
	return cpuTimes{busy: t.User + t.Nice + t.System + t.IRQ + t.SoftIRQ + t.Steal, idle: t.Idle, ioWait: t.Iowait, stolen: t.Steal}, err
}

func readLoad(round sensing.Round) (float64, error) {
	load, err := fromProc(round, procfs.FS.LoadAvg)
	if err != nil {
		return 0, err
	}
	return load.Load1, nil
}

// traffic counts whole physical disks, since partitions, RAID and mapped devices repeat their traffic.
func (d *Diskstats) traffic(round sensing.Round) (counters, error) {
	const sectorBytes = 512 // in /proc/diskstats, whatever the disk's own sector size
	stats, err := d.read(round)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	disks := counters{}
	for _, s := range stats {
		if exists(round.Path("sys/block", strings.ReplaceAll(s.DeviceName, "/", "!"), "device")) {
			disks[s.DeviceName] = []float64{
				float64(s.ReadIOs), float64(s.WriteIOs), float64(s.ReadSectors) * sectorBytes, float64(s.WriteSectors) * sectorBytes,
			}
		}
	}
	// NVMe's own multipath lists a namespace and each path to it. Only newer kernels count on the namespace too.
	for name := range disks {
		if path := nvmePath.FindStringSubmatch(name); path != nil {
			delete(disks, path[1]+path[2])
		}
	}
	return disks, err
}

// readInterfaces counts physical interfaces, since bridges, bonds and tunnels repeat their traffic.
// Where there is none, as in a container, it counts all but loopback.
func readInterfaces(round sensing.Round) (counters, error) {
	interfaces, err := fromProc(round, procfs.FS.NetDev)
	physical, virtual := counters{}, counters{}
	for name, line := range interfaces {
		values := []float64{float64(line.RxBytes), float64(line.TxBytes)}
		switch {
		case name == "lo":
		case !strings.HasPrefix(name, "veth") && exists(round.Path("sys/class/net", name, "device")):
			// A virtual function under a paravirtual interface (netvsc, virtio's failover) is in its master's count.
			if !exists(round.Path("sys/class/net", name, "master/device")) {
				physical[name] = values
			}
		default:
			virtual[name] = values
		}
	}
	if len(physical) == 0 {
		return virtual, err
	}
	return physical, err
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

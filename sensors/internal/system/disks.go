package system

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/procfs/blockdevice"

	"homeostat/internal/series"
	"homeostat/internal/text/plaintext"
	"homeostat/internal/units"
	"homeostat/sensors/internal/sensing"
)

const (
	maxDisks = 64
	// reclassifyEvery is in samples. A loop device may be given another file at any time.
	reclassifyEvery = 16
)

var (
	diskLatency = series.Observable{Name: "disk_latency", Resource: series.DiskIO, Description: "Mean time of a read or write on a disk", Unit: units.Seconds, MinChange: 0.05, Harmless: series.Directions{Low: true}}
	diskBusy    = series.Observable{Name: "disk_busy", Resource: series.DiskIO, Description: "Time that requests were in flight on a disk", Unit: units.Percent, MinChange: 40, Harmless: series.Directions{Low: true}}
)

// Disks measures the latency and load of each disk. A disk is a whole, writable block device that rests on no other.
type Disks struct {
	Stats *Diskstats
	// devices are all that have done any I/O, by name.
	devices map[string]*device
}

type device struct {
	isDisk        bool
	latency, busy series.Observable
	last          blockdevice.IOStats
	lastAt        time.Time
}

// Observables implements sensing.Sensor.
func (*Disks) Observables() []series.Observable {
	each := series.Subject{Kind: series.Disk, Label: "*"}
	return []series.Observable{diskLatency.Of(each), diskBusy.Of(each)}
}

// Read implements sensing.Sensor.
func (d *Disks) Read(_ context.Context, round sensing.Round) (sensing.Report, error) {
	var report sensing.Report
	all, err := d.Stats.read(round)
	if err != nil && !lacking(err) {
		return report, unreadable("disk statistics", err)
	}
	now, present, disks := round.Now(), make(map[string]*device, len(d.devices)), 0
	for _, stats := range all {
		if stats.ReadIOs+stats.WriteIOs+stats.IOsInProgress == 0 {
			continue
		}
		dev := d.devices[stats.DeviceName]
		if dev == nil {
			dev = newDevice(stats.DeviceName)
		}
		if d.devices[stats.DeviceName] == nil || round.Number%reclassifyEvery == 0 {
			dev.isDisk = isDisk(round, stats.DeviceName)
		}
		present[stats.DeviceName] = dev
		if !dev.isDisk || round.Off.Has(dev.latency.Name) && round.Off.Has(dev.busy.Name) {
			continue
		}
		if disks++; disks <= maxDisks {
			report.Add(dev.next(stats.IOStats, now))
		}
	}
	if d.devices = present; disks > maxDisks {
		report.Notef("%d disks are not watched, as the limit is %d; switch off unwanted ones to make room", disks-maxDisks, maxDisks)
	}
	return report, nil
}

func newDevice(name string) *device {
	of := func(family series.Observable) series.Observable {
		family.Description += ", " + plaintext.Safe(name)
		return family.Of(series.Subject{Kind: series.Disk, Name: name, Label: sensing.Plain(name)})
	}
	return &device{latency: of(diskLatency), busy: of(diskBusy)}
}

// next gives a gap if a counter has gone back. Those of time have 32 bits, and wrap.
func (d *device) next(stats blockdevice.IOStats, now time.Time) (latency, busy series.Reading) {
	last, elapsed, first := d.last, now.Sub(d.lastAt).Seconds(), d.lastAt.IsZero()
	d.last, d.lastAt = stats, now
	if first || elapsed <= 0 || stats.ReadIOs < last.ReadIOs || stats.WriteIOs < last.WriteIOs ||
		stats.ReadTicks < last.ReadTicks || stats.WriteTicks < last.WriteTicks || stats.IOsTotalTicks < last.IOsTotalTicks {
		return d.latency.Unknown(), d.busy.Unknown()
	}
	requests := float64(stats.ReadIOs - last.ReadIOs + stats.WriteIOs - last.WriteIOs)
	waited := float64(stats.ReadTicks-last.ReadTicks+stats.WriteTicks-last.WriteTicks) / 1000
	switch {
	case requests > 0:
		waited /= requests
	case stats.IOsInProgress > 0 && last.IOsInProgress > 0 && stats.DiscardIOs == last.DiscardIOs:
		// The kernel counts a request's time when it ends, so a disk that has stopped would look idle.
		return d.latency.Is(elapsed), d.busy.Is(100)
	}
	return d.latency.Is(waited), d.busy.Is(min(100, float64(stats.IOsTotalTicks-last.IOsTotalTicks)/10/elapsed))
}

// isDisk leaves out partitions, RAID and mapped devices, which repeat the disks below them, and also images,
// memory, removable media and ZFS's volumes.
func isDisk(round sensing.Round, name string) bool {
	for _, prefix := range []string{"dm-", "md", "ram", "zram", "zd", "sr", "fd"} {
		if strings.HasPrefix(name, prefix) {
			return false
		}
	}
	dir := round.Path("sys/block", strings.ReplaceAll(name, "/", "!"))
	if sectors, _ := readNumber(dir + "/size"); sectors == 0 { // A partition has no such folder, and a detached loop device no size.
		return false
	}
	readOnly, err := readNumber(dir + "/ro")
	return err == nil && readOnly == 0
}

// Diskstats lets the sensors of one round share one reading of /proc/diskstats. The zero value is ready, and safe for concurrent use.
type Diskstats struct {
	mu    sync.Mutex
	round uint64
	stats []blockdevice.Diskstats
}

// read returns a list that must not be changed.
func (d *Diskstats) read(round sensing.Round) ([]blockdevice.Diskstats, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.stats != nil && d.round == round.Number {
		return d.stats, nil
	}
	devices, err := blockdevice.NewFS(round.Path("proc"), round.Path("sys"))
	if err != nil {
		return nil, err
	}
	stats, err := devices.ProcDiskstats()
	if err == nil {
		d.round, d.stats = round.Number, stats
	}
	return stats, err
}

package system

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"syscall"

	"github.com/prometheus/procfs"

	"homeostat/internal/series"
	"homeostat/internal/units"
	"homeostat/sensors/internal/sensing"
)

var (
	pressures = []series.Observable{
		{Name: "pressure_cpu", Symptom: true, Resource: series.CPU, Description: "Time that some task waited for a processor", Unit: units.Percent, MinChange: 20, Harmless: series.Directions{Low: true}},
		{Name: "pressure_memory", Symptom: true, Resource: series.Memory, Description: "Time that some task waited for memory", Unit: units.Percent, MinChange: 5, Harmless: series.Directions{Low: true}},
		{Name: "pressure_io", Symptom: true, Resource: series.DiskIO, Description: "Time that some task waited for a disk", Unit: units.Percent, MinChange: 15, Harmless: series.Directions{Low: true}},
	}
	conntrack = series.Observable{Name: "conntrack", Description: "Use of the firewall's connection table", Unit: units.Percent, MinChange: 5, Harmless: series.Directions{Low: true}}
)

// Pressure measures stalls since the last sample, on kernels that account for them.
type Pressure struct {
	stalled [3]sensing.Rate
}

// Observables implements sensing.Sensor.
func (*Pressure) Observables() []series.Observable { return pressures }

// Read implements sensing.Sensor.
func (p *Pressure) Read(_ context.Context, round sensing.Round) (sensing.Report, error) {
	var report sensing.Report
	for i, observable := range pressures {
		stats, err := fromProc(round, func(proc procfs.FS) (procfs.PSIStats, error) {
			return proc.PSIStatsForResource([...]string{"cpu", "memory", "io"}[i])
		})
		if lacking(err) || err == nil && stats.Some == nil {
			continue
		} else if err != nil {
			return report, unreadable("pressure", err)
		}
		microseconds, known := p.stalled[i].Next(float64(stats.Some.Total), round.Now())
		report.Add(observable.IsIf(min(100*microseconds/1e6, 100), known))
	}
	return report, nil
}

// Conntrack measures how full netfilter's connection table is, on hosts that have one.
type Conntrack struct{}

// Observables implements sensing.Sensor.
func (Conntrack) Observables() []series.Observable { return []series.Observable{conntrack} }

// Read implements sensing.Sensor.
func (Conntrack) Read(_ context.Context, round sensing.Round) (sensing.Report, error) {
	var report sensing.Report
	count, countErr := readNumber(round.Path("proc/sys/net/netfilter/nf_conntrack_count"))
	size, sizeErr := readNumber(round.Path("proc/sys/net/netfilter/nf_conntrack_max"))
	switch err := errors.Join(countErr, sizeErr); {
	case lacking(err):
	case err != nil:
		return report, unreadable("the connection table's use", err)
	case size > 0:
		report.Add(conntrack.Is(100 * count / size))
	}
	return report, nil
}

// lacking reports whether err means that the kernel was built or booted without a feature.
func lacking(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EOPNOTSUPP)
}

func fromProc[T any](round sensing.Round, read func(procfs.FS) (T, error)) (T, error) {
	proc, err := procfs.NewFS(round.Path("proc"))
	if err != nil {
		var none T
		return none, err
	}
	return read(proc)
}

func readNumber(path string) (float64, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return 0, err
	}
	return strconv.ParseFloat(strings.TrimSpace(string(text)), 64)
}

package system

import (
	"context"
	"errors"
	"fmt"
	"os"

	"homeostat/internal/series"
	"homeostat/internal/units"
	"homeostat/sensors/internal/sensing"
)

// These are counts, since the kernel's limits are often so high that a share of them would never move.
var (
	openFiles = series.Observable{Name: "open_files", Resource: series.Descriptors, Description: "Files and sockets that are open", Unit: units.Count, MinChange: 5000, Harmless: series.Directions{Low: true}}
	pids      = series.Observable{Name: "pids", Resource: series.Tasks, Description: "Process IDs in use, one for each thread", Unit: units.Count, MinChange: 1000, Harmless: series.Directions{Low: true}}
)

// Tables measures the use of the kernel's tables of open files and of process IDs.
type Tables struct{}

// Observables implements sensing.Sensor.
func (Tables) Observables() []series.Observable { return []series.Observable{openFiles, pids} }

// Read implements sensing.Sensor.
func (Tables) Read(_ context.Context, round sensing.Round) (sensing.Report, error) {
	var report sensing.Report
	var used, size, threads, ignored float64
	if err := scanFile(round.Path("proc/sys/fs/file-nr"), "%f %f %f", &used, &ignored, &size); err == nil {
		report.Add(within(openFiles, size).Is(used))
	} else if !lacking(err) {
		return report, unreadable("the number of open files", err)
	}
	if err := errors.Join(
		scanFile(round.Path("proc/loadavg"), "%f %f %f %f/%f", &ignored, &ignored, &ignored, &ignored, &used),
		scanFile(round.Path("proc/sys/kernel/pid_max"), "%f", &size),
		scanFile(round.Path("proc/sys/kernel/threads-max"), "%f", &threads),
	); err == nil {
		report.Add(within(pids, min(size, threads)).Is(used))
	} else if !lacking(err) {
		return report, unreadable("the number of process IDs", err)
	}
	return report, nil
}

// within gives o the limit of a table of this size. systemd lifts that of files to the largest number there is.
func within(o series.Observable, size float64) series.Observable {
	if size < 1<<62 {
		o.LimitAbove, o.RunsOut = new(0.9*size), series.Bound{Direction: "high", At: size}
	}
	return o
}

func scanFile(path, format string, into ...any) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if _, err := fmt.Sscanf(string(text), format, into...); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

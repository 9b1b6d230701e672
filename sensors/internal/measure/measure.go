// Package measure takes the user's own measurements: commands, files, logs, named processes and probes of servers.
package measure

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"syscall"

	"homeostat/internal/series"
	"homeostat/sensors/internal/procs"
	"homeostat/sensors/internal/sensing"
)

// Source gives a number each time it is asked. It may add notes to the report.
type Source interface {
	Number(ctx context.Context, round sensing.Round, report *sensing.Report) (float64, error)
}

// Sensor makes an observable of a source.
type Sensor struct {
	Observable series.Observable
	Source     Source
	// Counter asks for the number's rise per second.
	Counter bool
	rate    sensing.Rate
}

// Observables implements sensing.Sensor.
func (s *Sensor) Observables() []series.Observable { return []series.Observable{s.Observable} }

// Read implements sensing.Sensor.
func (s *Sensor) Read(ctx context.Context, round sensing.Round) (sensing.Report, error) {
	var report sensing.Report
	value, err := s.Source.Number(ctx, round, &report)
	if err != nil {
		s.rate = sensing.Rate{}
		return report, err
	}
	known := true
	if s.Counter {
		value, known = s.rate.Next(value, round.Now())
	}
	reading := s.Observable.IsIf(value, known)
	if log, ok := s.Source.(*Log); ok {
		reading.Details = log.Details()
	}
	report.Add(reading)
	return report, nil
}

// Close releases any files that the source holds.
func (s *Sensor) Close() error {
	if closer, ok := s.Source.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}

// File is a number in a file.
type File struct {
	Path  string
	Match *regexp.Regexp
}

// Number implements Source.
func (f File) Number(context.Context, sensing.Round, *sensing.Report) (float64, error) {
	file, _, err := openRegular(f.Path)
	if err != nil {
		return 0, err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, maxText+1))
	if err != nil {
		return 0, err
	}
	if len(text) > maxText {
		return 0, fmt.Errorf("%s is larger than %d KiB; follow it with log, or pick out the number with a command", f.Path, maxText>>10)
	}
	value, err := numberIn(text, f.Match)
	if err != nil {
		return 0, sensing.Failf("no number in the file", "%s: %w", f.Path, err)
	}
	return value, nil
}

// ErrNotAFile is for a folder, a pipe or a device.
var ErrNotAFile = errors.New("not an ordinary file")

// openRegular refuses pipes and devices, which would block or lose data to the reader.
func openRegular(path string) (*os.File, fs.FileInfo, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, nil, sensing.Failf("cannot open the file", "%w; check the path, and that the daemon's user may read it", err)
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is %w; name one, or use a command", path, ErrNotAFile)
	}
	if err != nil {
		_ = file.Close()
		return nil, nil, err
	}
	return file, info, nil
}

// Process is the number of living processes with a name.
type Process struct {
	Name  string
	Table *procs.Table
}

// Number implements Source.
func (p Process) Number(_ context.Context, round sensing.Round, report *sensing.Report) (float64, error) {
	count, restricted, err := p.Table.Named(round, p.Name)
	if restricted {
		report.Notef("other users' processes are hidden (hidepid) and not counted")
	}
	return float64(count), err
}

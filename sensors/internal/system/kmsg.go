package system

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"strconv"

	"golang.org/x/sys/unix"

	"homeostat/internal/series"
	"homeostat/internal/units"
	"homeostat/sensors/internal/sensing"
)

const (
	// The priorities of syslog(3). A record's number also has its facility, which is zero only for the kernel's own.
	priorityCritical = 2
	priorityError    = 3
	// maxRecordBytes is the most that any kernel gives in one read. A smaller buffer would be refused.
	maxRecordBytes = 8192
	// maxRecords bounds the work of one sample. The rest is skipped.
	maxRecords = 10_000
)

var (
	kernelErrors   = series.Observable{Name: "kernel_errors", Description: "Errors in the kernel's log", Unit: units.PerSecond, MinChange: 0.03, Harmless: series.Directions{Low: true}}
	kernelCritical = series.Observable{Name: "kernel_critical", Description: "Critical errors in the kernel's log", Unit: units.PerSecond, MinChange: 0.03, Harmless: series.Directions{Low: true}, LimitAbove: new(0.0)}
)

// KernelLog counts the errors that the kernel logs from the first sample on. /dev/kmsg gives each
// reader a place of its own, so no other loses a record.
type KernelLog struct {
	// buffer is nil unless fd is open.
	buffer []byte
	fd     int
	// refused is remembered, since each attempt may be audited, and capabilities do not change.
	refused          bool
	errors, critical recordCounter
}

type recordCounter struct {
	total  float64
	rate   sensing.Rate
	latest sensing.Lines
}

func (c *recordCounter) add(message []byte) {
	c.total++
	c.latest.Add(message)
}

func (c *recordCounter) reading(o series.Observable, round sensing.Round) series.Reading {
	return o.IsIf(c.rate.Next(c.total, round.Now())).With(c.latest.Take()...)
}

// Observables implements sensing.Sensor.
func (*KernelLog) Observables() []series.Observable {
	return []series.Observable{kernelErrors, kernelCritical}
}

// Read implements sensing.Sensor.
func (k *KernelLog) Read(_ context.Context, round sensing.Round) (sensing.Report, error) {
	var report sensing.Report
	var err error
	if k.buffer == nil && !k.refused {
		err = k.open(round)
		k.refused = errors.Is(err, fs.ErrPermission)
	}
	switch {
	case k.refused:
		report.Notef("errors in the kernel's log are not counted; that needs CAP_SYSLOG, and access to /dev/kmsg")
		return report, nil
	case lacking(err):
		return report, nil
	case err == nil:
		err = k.drain()
	}
	if err != nil {
		return report, sensing.Failf("cannot read the kernel's log", "/dev/kmsg: %w", errors.Join(err, k.Close()))
	}
	report.Add(k.errors.reading(kernelErrors, round), k.critical.reading(kernelCritical, round))
	return report, nil
}

func (k *KernelLog) open(round sensing.Round) error {
	path := round.Path("dev/kmsg")
	var stat unix.Stat_t
	if err := unix.Stat(path, &stat); err != nil {
		return err
	}
	// Some containers link it to the console, whose input is not ours to take.
	if round.Live() && uint64(stat.Rdev) != unix.Mkdev(1, 11) { //nolint:unconvert // Its type differs between systems.
		return fs.ErrNotExist
	}
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	k.fd, k.buffer = fd, make([]byte, maxRecordBytes)
	_, err = unix.Seek(fd, 0, io.SeekEnd)
	return err
}

func (k *KernelLog) drain() error {
	for range maxRecords {
		n, err := unix.Read(k.fd, k.buffer)
		switch {
		case errors.Is(err, unix.EPIPE), errors.Is(err, unix.EINTR): // After EPIPE, reading goes on at the oldest record left.
			continue
		case errors.Is(err, unix.EAGAIN), n == 0:
			return nil
		case err != nil:
			return err
		}
		for line := range bytes.Lines(k.buffer[:n]) {
			priority, message, ok := parseRecord(line)
			if ok && priority <= priorityError {
				k.errors.add(message)
			}
			if ok && priority <= priorityCritical {
				k.critical.add(message)
			}
		}
	}
	_, err := unix.Seek(k.fd, 0, io.SeekEnd)
	return err
}

// parseRecord reads "PRIORITY,SEQUENCE,MICROSECONDS,FLAGS;MESSAGE". The lines that follow a record start with a space.
func parseRecord(line []byte) (priority uint64, message []byte, ok bool) {
	header, message, ok := bytes.Cut(line, []byte(";"))
	number, _, _ := bytes.Cut(header, []byte(","))
	priority, err := strconv.ParseUint(string(number), 10, 32)
	return priority, message, ok && err == nil
}

// Close releases the log.
func (k *KernelLog) Close() error {
	if k.buffer == nil {
		return nil
	}
	k.buffer = nil
	return unix.Close(k.fd)
}

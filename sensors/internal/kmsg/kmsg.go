// Package kmsg follows the kernel's log, as Documentation/ABI/testing/dev-kmsg in Linux describes it.
package kmsg

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"strconv"

	"golang.org/x/sys/unix"

	"homeostat/sensors/internal/sensing"
)

// The priorities of syslog(3). A lower number is graver.
const (
	Critical = 2
	Error    = 3
	debug    = 7
)

const (
	// maxRecordBytes is the most that any kernel gives in one read. A smaller buffer would be refused.
	maxRecordBytes = 8192
	// maxRecords bounds the work of one call. The rest is skipped.
	maxRecords = 10_000
)

// Log is one place in /dev/kmsg. The device gives each reader its own, so none takes another's records.
// The zero value is ready, and begins at the end of the log when it is first read.
type Log struct {
	// buffer is nil unless fd is open.
	buffer []byte
	fd     int
	// refusal is remembered, since each attempt may be audited, and capabilities do not change.
	refusal error
}

// Read gives each message that the kernel itself has logged since the last call. A message is valid only during the
// call, and has its backslashes and unprintable bytes as \xNN. The error is fs.ErrNotExist on a host without the log, and
// fs.ErrPermission if it may not be read.
func (l *Log) Read(round sensing.Round, each func(priority int, message []byte)) error {
	err := l.refusal
	if l.buffer == nil && err == nil {
		if err = l.open(round); errors.Is(err, fs.ErrPermission) {
			l.refusal = err
		}
	}
	if err == nil {
		err = l.drain(each)
	}
	if err != nil {
		_ = l.Close() // It was only read.
	}
	return err
}

func (l *Log) open(round sensing.Round) error {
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
	l.fd, l.buffer = fd, make([]byte, maxRecordBytes)
	_, err = unix.Seek(fd, 0, io.SeekEnd)
	return err
}

func (l *Log) drain(each func(priority int, message []byte)) error {
	for range maxRecords {
		n, err := unix.Read(l.fd, l.buffer)
		switch {
		case errors.Is(err, unix.EPIPE), errors.Is(err, unix.EINTR): // After EPIPE, reading goes on at the oldest record left.
			continue
		case errors.Is(err, unix.EAGAIN), n == 0:
			return nil
		case err != nil:
			return err
		}
		for line := range bytes.Lines(l.buffer[:n]) {
			if priority, message, ok := parseRecord(line); ok {
				each(priority, message)
			}
		}
	}
	_, err := unix.Seek(l.fd, 0, io.SeekEnd)
	return err
}

// parseRecord reads "PRIORITY,SEQUENCE,MICROSECONDS,FLAGS;MESSAGE". The first number also has the facility, which
// is zero only for the kernel's own records. The lines that follow a record start with a space.
func parseRecord(line []byte) (priority int, message []byte, ok bool) {
	header, message, ok := bytes.Cut(line, []byte(";"))
	digits, _, _ := bytes.Cut(header, []byte(","))
	number, err := strconv.ParseUint(string(digits), 10, 8)
	return int(number), bytes.TrimSuffix(message, []byte("\n")), ok && err == nil && number <= debug
}

// Close releases the log.
func (l *Log) Close() error {
	if l.buffer == nil {
		return nil
	}
	l.buffer = nil
	return unix.Close(l.fd)
}

package timeline

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"homeostat/internal/series"
)

const (
	folderName = "timeline"
	nameLayout = "20060102T150405.000Z"
	// A file ends before fileSpan, and soon after fileBytes, so that any frame is quick to reach.
	fileSpan  = 24 * time.Hour
	fileBytes = 4 << 20
)

type file struct {
	path  string
	first time.Time
}

// listFiles returns those of a daemon's state folder, oldest first.
func listFiles(daemonDir string) (files []file, err error) {
	dir := filepath.Join(daemonDir, folderName)
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if first, err := time.Parse(nameLayout, entry.Name()); err == nil {
			files = append(files, file{filepath.Join(dir, entry.Name()), first})
		}
	}
	return files, err
}

// begunBy counts the files that begin no later than t.
func begunBy(files []file, t time.Time) int {
	if i := slices.IndexFunc(files, func(f file) bool { return f.first.After(t) }); i >= 0 {
		return i
	}
	return len(files)
}

// read visits the frames up to any damage, while visit returns true. whole says that it read a sound file to its end.
func (c *coder) read(data []byte, visit func(*Frame) bool) (whole bool) {
	data, ours := bytes.CutPrefix(data, []byte(header))
	for c.reading = true; ours && len(data) > 0; {
		length, size := binary.Uvarint(data)
		if size <= 0 || length == 0 || length > uint64(max(0, len(data)-size-crc32.Size)) {
			return false
		}
		c.data, data = data[size:][:length], data[size:][length:]
		if crc32.ChecksumIEEE(c.data) != binary.BigEndian.Uint32(data) {
			return false
		}
		if c.frame(); c.damaged || !visit(&c.Frame) {
			return false
		}
		data = data[crc32.Size:]
	}
	return ours
}

// Find returns the frame of the sample at t, or nil if there is none.
func Find(daemonDir string, t time.Time) (found *Frame, err error) {
	files, err := listFiles(daemonDir)
	for _, f := range slices.Backward(files[:begunBy(files, t)]) {
		if found != nil || err != nil || t.Sub(f.first) >= fileSpan {
			break
		}
		err = f.read(new(coder), func(frame *Frame) bool {
			if frame.Time.Equal(t) {
				found = frame
			}
			return frame.Time.Before(t)
		})
	}
	return found, err
}

func (f file) read(c *coder, visit func(*Frame) bool) error {
	data, err := os.ReadFile(f.path)
	if errors.Is(err, fs.ErrNotExist) { // The daemon has just pruned it.
		return nil
	}
	c.read(data, visit)
	return err
}

// Scan visits the frames from a time on, while visit returns true. They come oldest first, except where a clock that
// was set back has left two files for the same time.
func Scan(ctx context.Context, daemonDir string, from time.Time, visit func(*Frame) bool) error {
	return scan(ctx, daemonDir, from, false, visit)
}

// ScanProcesses is a far quicker Scan, for only the times and processes.
func ScanProcesses(ctx context.Context, daemonDir string, from time.Time, visit func(time.Time, []series.Process) bool) error {
	return scan(ctx, daemonDir, from, true, func(f *Frame) bool { return visit(f.Time, f.Processes) })
}

func scan(ctx context.Context, daemonDir string, from time.Time, processesOnly bool, visit func(*Frame) bool) error {
	files, err := listFiles(daemonDir)
	if err != nil {
		return err
	}
	// The last file to have begun may be a stray one, from a time when the clock was ahead.
	for i := max(0, begunBy(files, from)-2); i < len(files) && ctx.Err() == nil; i++ {
		if from.Sub(files[i].first) >= fileSpan {
			continue
		}
		wanted := true
		err := files[i].read(&coder{processesOnly: processesOnly}, func(f *Frame) bool {
			wanted = f.Time.Before(from) || visit(f)
			return wanted
		})
		if err != nil || !wanted {
			return err
		}
	}
	return ctx.Err()
}

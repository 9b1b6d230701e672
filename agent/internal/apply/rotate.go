package apply

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/plan"
)

const (
	// A writer that opens the log for each line is waited for, so many times for a millisecond.
	leaseTries = 50
	maxFillers = 8
	// writerTimeout is how long a log is watched for a writer, where the system cannot tell of one.
	writerTimeout = 200 * time.Millisecond
)

func (a *Applier) truncate(ctx context.Context, c plan.Truncate) error {
	dir, err := enter(c.File)
	if err != nil {
		return err
	}
	defer dir.Close()
	if c.CopyTo == "" {
		file, err := openToWrite(dir, c.File, unix.O_WRONLY)
		if err != nil {
			return err
		}
		return errors.Join(file.Truncate(0), file.Close())
	}
	log, err := openToWrite(dir, c.File, unix.O_RDWR|unix.O_APPEND)
	if err != nil {
		return err
	}
	defer log.Close()
	to, err := c.File.FS.Lstat(c.CopyTo)
	if err != nil {
		return err
	}
	content, err := safefs.ExamineLog(log)
	if err != nil {
		return err
	}
	// Records must keep their offsets, so a binary log's copy begins with the same hole, and finish adds the rest.
	sparse, start := content.Binary && content.Hole > 0, content.Start
	if sparse {
		start = math.MaxInt64
	}
	old, err := a.duplicateOpen(ctx, c.File, to, tail{log, start}, withoutSetID(c.File))
	if err != nil {
		return err
	}
	defer old.Close()
	if sparse {
		if err := old.Truncate(content.Hole); err != nil {
			return err
		}
	}
	copied, err := old.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	r := rotation{log: log, old: old, copied: content.Start + copied}
	return r.finish(content.Binary)
}

// tail is the content of an open file from an offset on.
type tail struct {
	file  *os.File
	start int64
}

func (t tail) Open() (io.ReadCloser, error) {
	return io.NopCloser(io.NewSectionReader(t.file, t.start, math.MaxInt64-t.start)), nil
}

// rotation takes out of a log what has been copied, while a program may be writing to it.
type rotation struct {
	log, old *os.File
	// copied is the offset in the log up to which the copy goes.
	copied int64
	// fillers are the blank lines that were appended to the log, and that the copy leaves out.
	fillers []filler
}

type filler struct{ start, end int64 }

// finish truncates only a log that nobody can write to meanwhile, since a line that came between the last look and the
// truncation would be lost. From any other it removes just the copied part: by a cut, or else by making that a hole.
func (r *rotation) finish(binary bool) error {
	for range leaseTries {
		if takeLease(r.log) {
			if err := r.catchUp(); err != nil {
				return err
			}
			return r.log.Truncate(0)
		}
		time.Sleep(time.Millisecond)
	}
	if !binary && canCutStart(r.log) && onlyAppendedTo(r.log) {
		if cut, err := r.cut(); cut || err != nil {
			return err
		}
	}
	if err := r.catchUp(); err != nil {
		return err
	}
	if err := punchStart(r.log, r.copied); !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	time.Sleep(writerTimeout)
	if now, err := r.log.Stat(); err != nil || now.Size() > r.copied {
		return cmp.Or(err, fmt.Errorf("%s is copied but not emptied, since it is being written to and its file system has no holes; "+
			"rename it with dest=, and have the program open it anew", r.log.Name()))
	}
	return r.log.Truncate(0)
}

func (r *rotation) catchUp() error {
	now, err := r.log.Stat()
	if err != nil {
		return err
	}
	return r.copyUpTo(now.Size())
}

// cut takes the copied part off the log's start, and leaves what a program appends meanwhile. Only whole blocks can
// be cut, so it first appends a blank line that ends at the end of one. Something must follow, if only another.
func (r *rotation) cut() (bool, error) {
	var st unix.Statfs_t
	if err := unix.Fstatfs(int(r.log.Fd()), &st); err != nil {
		return false, err
	}
	block := int64(st.Bsize) //nolint:unconvert // Its width differs between systems.
	end, err := r.fill(block)
	if err != nil {
		return false, nil // A full disk has no room for the blank line, and needs the rotation most.
	}
	if err := r.copyUpTo(end); err != nil {
		return false, err
	}
	if now, err := r.log.Stat(); err == nil && now.Size() == end {
		_, _ = r.log.WriteString("\n") // Without it the cut fails.
	}
	// If another write came before each blank line, the end of the last one stays in the log.
	return cutStart(r.log, end-end%block) == nil, nil
}

// fill appends blank lines until one ends at the end of a block, and returns the offset after the last.
// Each is longer than a block, so it spans the end of one even if another write comes before it.
func (r *rotation) fill(block int64) (end int64, err error) {
	spaces := append(bytes.Repeat([]byte(" "), int(2*block)), '\n')
	for range maxFillers {
		if end, err = r.log.Seek(0, io.SeekEnd); err != nil {
			return 0, err
		}
		text := spaces[1+end%block:]
		n, writeErr := r.log.Write(text)
		if end, err = r.log.Seek(0, io.SeekCurrent); err == nil && n > 0 {
			r.fillers = append(r.fillers, filler{end - int64(n), end})
		}
		if err = cmp.Or(writeErr, err); err != nil || end%block == 0 {
			break
		}
	}
	return end, err
}

// copyUpTo adds the log to the copy, up to an offset that lies in no filler, and waits until that is on the disk.
func (r *rotation) copyUpTo(end int64) error {
	for ; len(r.fillers) > 0; r.fillers = r.fillers[1:] {
		if err := r.copyRange(r.fillers[0].start); err != nil {
			return err
		}
		r.copied = r.fillers[0].end
	}
	if err := r.copyRange(end); err != nil {
		return err
	}
	return r.old.Sync()
}

func (r *rotation) copyRange(end int64) error {
	_, err := io.Copy(r.old, io.NewSectionReader(r.log, r.copied, max(0, end-r.copied)))
	r.copied = max(r.copied, end)
	return err
}

package apply

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"homeostat/agent/internal/plan"
)

const (
	// writerTimeout is how long a program that holds a log open is given to show that it is writing.
	writerTimeout = 200 * time.Millisecond
	maxFillers    = 8
	maxCatchUps   = 1000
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
	old, err := a.duplicateOpen(ctx, c.File, to, c.File, withoutSetID(c.File))
	if err != nil {
		return err
	}
	defer old.Close()
	r := rotation{log: log, old: old}
	if r.copied, err = old.Seek(0, io.SeekEnd); err != nil {
		return err
	}
	return r.finish()
}

// rotation empties a log of which most has been copied, while a program may be writing to it.
type rotation struct {
	log, old *os.File
	// copied is the offset in the log up to which the copy goes.
	copied int64
	// fillers are the blank lines that were appended to the log, and that the copy leaves out.
	fillers []filler
}

type filler struct {
	start int64
	text  []byte
}

// finish loses nothing if nobody has the log open, or if its start can be cut off. Otherwise it empties the log
// in a moment at which nothing has been added.
func (r *rotation) finish() error {
	alone := takeLease(r.log)
	if !alone && canCutStart(r.log) {
		if cut, err := r.cut(); cut || err != nil {
			return err
		}
	}
	for range maxCatchUps {
		now, err := r.log.Stat()
		if err != nil {
			return err
		}
		if now.Size() <= r.copied {
			return errors.Join(r.log.Truncate(0), r.old.Sync())
		}
		if err = r.copyUpTo(now.Size()); err == nil && alone {
			err = r.old.Sync()
		}
		if err != nil {
			return err
		}
	}
	return fmt.Errorf("%s is copied but not emptied, since it is written to without pause and lines would be lost; "+
		"rename it with dest=, and have the program open it anew", r.log.Name())
}

// cut takes the copied part off the log's start, and leaves what a program appends meanwhile. Only whole blocks can
// be cut, so it first appends a blank line that ends at the end of one. It reports false if nothing follows that line.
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
	for waited := time.Duration(0); ; waited += time.Millisecond {
		if now, err := r.log.Stat(); err != nil || waited >= writerTimeout {
			return false, err
		} else if now.Size() > end {
			break
		}
		time.Sleep(time.Millisecond)
	}
	if err := r.copyUpTo(end); err != nil {
		return false, err
	}
	if err := r.old.Sync(); err != nil {
		return false, err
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
			r.fillers = append(r.fillers, filler{start: end - int64(n), text: text[:n]})
		}
		if err = cmp.Or(writeErr, err); err != nil || end%block == 0 {
			break
		}
	}
	return end, err
}

// copyUpTo adds the log to the copy, up to an offset that lies in no filler.
func (r *rotation) copyUpTo(end int64) error {
	for ; len(r.fillers) > 0; r.fillers = r.fillers[1:] {
		f := r.fillers[0]
		found := make([]byte, len(f.text))
		if _, err := r.log.ReadAt(found, f.start); err != nil {
			return err
		}
		// A program that does not append writes over the filler, from its start.
		written := len(found)
		for written > 0 && found[written-1] == f.text[written-1] {
			written--
		}
		if written == len(found)-1 { // Its own line ends where the filler did.
			written++
		}
		if err := r.copyRange(f.start + int64(written)); err != nil {
			return err
		}
		r.copied = f.start + int64(len(f.text))
	}
	return r.copyRange(end)
}

func (r *rotation) copyRange(end int64) error {
	_, err := io.Copy(r.old, io.NewSectionReader(r.log, r.copied, max(0, end-r.copied)))
	r.copied = max(r.copied, end)
	return err
}

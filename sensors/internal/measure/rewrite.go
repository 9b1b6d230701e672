package measure

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// This file finds the place again in a log that was rewritten, or copied and then emptied.

// sameInstant is how far apart the kernel may date two files that one rename changes.
const sameInstant = 10 * time.Millisecond

// startAfter returns where the new lines begin in a file that has taken the name of old's.
func (t *tail) startAfter(old *tail) (int64, error) {
	if old.linked() {
		return 0, nil // The old lines were moved away.
	}
	if t.holds(old.offset, old.mark) {
		return old.offset, nil
	}
	if end, found, err := t.find(old.mark, t.info.Size()); found || err != nil {
		return end, err
	}
	// No line tells, as when sed -i has changed them all. A file that was complete before it was
	// renamed over the old one holds nothing new.
	now, before := t.stat(), old.stat()
	replaced := time.Unix(before.Ctim.Unix())
	if time.Unix(now.Ctim.Unix()).Sub(replaced).Abs() <= sameInstant && !t.info.ModTime().After(replaced) {
		return t.info.Size(), nil
	}
	return 0, nil
}

// relocate is for a file that no longer holds the mark at the offset. It returns what was added
// before the file was emptied, if a copy beside it has that.
func (t *tail) relocate(ctx context.Context, match *matcher, size int64) (missed float64, err error) {
	start, rewritten, err := t.find(t.mark, size)
	if !rewritten && err == nil {
		missed = t.countInCopy(ctx, match)
	}
	t.inLongLine = false
	return missed, errors.Join(err, t.moveTo(start))
}

// find returns the end of the newest line of mark that the file still has. Only a line that stands
// in the mark once is looked for, and none in a mark that mostly repeats itself.
func (t *tail) find(mark []byte, size int64) (end int64, found bool, err error) {
	ranks, count := map[string]int{}, 0
	for line := range bytes.Lines(mark) {
		if count++; ranks[string(line)] == 0 {
			ranks[string(line)] = count
		} else {
			ranks[string(line)] = -1
		}
	}
	if len(ranks) < 3 || 2*len(ranks) < count {
		return 0, false, nil
	}
	offset, best := max(0, size-maxLogRead), 0
	lines := bufio.NewReaderSize(io.NewSectionReader(t.file, offset, size-offset), markSize)
	for {
		line, err := lines.ReadSlice('\n')
		if errors.Is(err, io.EOF) {
			return end, best > 0, nil
		} else if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return 0, false, err
		}
		if offset += int64(len(line)); ranks[string(line)] > best {
			end, best = offset, ranks[string(line)]
		}
	}
}

// countInCopy looks for the copy that logrotate's copytruncate leaves, such as app.log.1 or
// app.log-20270101.gz, and counts what it has after the mark.
func (t *tail) countInCopy(ctx context.Context, match *matcher) float64 {
	folder, name := filepath.Split(t.file.Name())
	entries, _ := os.ReadDir(folder) // Without a copy there is nothing to count.
	for _, entry := range entries {
		if entry.Name() == name || !strings.HasPrefix(entry.Name(), strings.TrimSuffix(name, filepath.Ext(name))) {
			continue
		}
		if info, err := entry.Info(); err == nil && !info.ModTime().Before(t.info.ModTime()) {
			if count, ok := t.countAfterMark(ctx, match, folder+entry.Name()); ok {
				return count
			}
		}
	}
	return 0
}

func (t *tail) countAfterMark(ctx context.Context, match *matcher, path string) (count float64, isCopy bool) {
	file, _, err := openRegular(path)
	if err != nil {
		return 0, false
	}
	defer file.Close()
	defer context.AfterFunc(ctx, func() { _ = file.Close() })()
	var text io.Reader = file
	skip := t.offset - int64(len(t.mark))
	if filepath.Ext(path) != ".gz" {
		_, err = file.Seek(skip, io.SeekStart)
	} else if text, err = gzip.NewReader(file); err == nil {
		_, err = io.CopyN(io.Discard, text, skip)
	}
	if err != nil {
		return 0, false
	}
	if mark, _ := io.ReadAll(io.LimitReader(text, int64(len(t.mark)))); !bytes.Equal(mark, t.mark) {
		return 0, false
	}
	if text = io.LimitReader(text, maxLogRead); match == nil {
		size, err := io.Copy(io.Discard, text)
		return float64(size), err == nil
	}
	place := *t
	lines, err := place.countLines(ctx, match, text, maxLogRead)
	return float64(lines), err == nil
}

package measure

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"syscall"

	"homeostat/sensors/internal/probe"
)

const (
	// maxLogRead is the most that is searched of one file in one sample.
	maxLogRead = 64 << 20
	// markSize is how many bytes are remembered, to notice a file that was emptied and has grown back.
	markSize = 256
)

// Log is a counter of the bytes added to a log since it was first seen, or with Match of the lines that match.
type Log struct {
	Path  string
	Match *regexp.Regexp
	// rotated is the file that Path named before, which its writer may not have left yet.
	current, rotated *tail
	total            float64
}

// Number implements Source.
func (l *Log) Number(ctx context.Context, _ probe.Round, _ *probe.Report) (float64, error) {
	wasRotated := l.rotated
	if err := l.follow(); err != nil {
		return 0, errors.Join(err, l.Close())
	}
	for _, t := range []*tail{l.rotated, l.current} {
		if t == nil {
			continue
		}
		before := t.offset
		added, err := t.advance(ctx, l.Match)
		if err != nil {
			return 0, errors.Join(fmt.Errorf("%s: %w", l.Path, err), l.Close())
		}
		l.total += added
		if t == wasRotated && t.offset == before {
			t.close()
			l.rotated = nil
		}
	}
	return l.total, nil
}

// follow makes current the file that Path names now. The first is read from its end, later ones from the start.
func (l *Log) follow() error {
	file, info, err := openRegular(l.Path)
	if errors.Is(err, fs.ErrNotExist) && l.current != nil && l.current.linked() {
		return nil // renamed, and the new file is yet to come
	} else if err != nil {
		return err
	}
	next := &tail{file: file, info: info}
	switch {
	case l.current == nil:
		l.current = next
		return next.moveTo(info.Size())
	case os.SameFile(info, l.current.info):
		next.close()
	case l.rotated != nil && os.SameFile(info, l.rotated.info):
		next.close()
		l.rotated, l.current = l.current, l.rotated
	default:
		l.rotated.close()
		l.rotated, l.current = l.current, next
	}
	return nil
}

// Close releases the files. The log may be used again, and then starts from the end.
func (l *Log) Close() error {
	l.current.close()
	l.rotated.close()
	l.current, l.rotated = nil, nil
	return nil
}

// tail is a place in an open file.
type tail struct {
	file   *os.File
	info   fs.FileInfo
	offset int64
	// mark is what stood just before offset.
	mark []byte
	// inLongLine says that the rest of the line at offset has been dealt with.
	inLongLine bool
}

// advance moves past what is new, and returns its bytes or its matching lines.
func (t *tail) advance(ctx context.Context, match *regexp.Regexp) (float64, error) {
	info, err := t.file.Stat()
	if err != nil {
		return 0, err
	}
	if mark, err := t.before(t.offset); err != nil {
		return 0, err
	} else if info.Size() < t.offset || !bytes.Equal(mark, t.mark) {
		t.offset, t.inLongLine = 0, false
	}
	grown := info.Size() - t.offset
	if match == nil {
		return float64(grown), t.moveTo(info.Size())
	}
	if grown > maxLogRead {
		return 0, fmt.Errorf("grew by more than %d MiB in one sample, which is too much to search; sample more often, or drop match", maxLogRead>>20)
	}
	count, err := t.countLines(ctx, match, info.Size())
	return float64(count), errors.Join(err, t.moveTo(t.offset))
}

// countLines leaves an unfinished line for next time, and judges a very long one by its beginning.
func (t *tail) countLines(ctx context.Context, match *regexp.Regexp, end int64) (count int, err error) {
	lines := bufio.NewReaderSize(io.NewSectionReader(t.file, t.offset, end-t.offset), int(min(maxText, end-t.offset+1)))
	for ctx.Err() == nil {
		line, err := lines.ReadSlice('\n')
		long := errors.Is(err, bufio.ErrBufferFull)
		if errors.Is(err, io.EOF) {
			return count, nil
		} else if err != nil && !long {
			return 0, err
		}
		if !t.inLongLine && lineMatches(match, line) {
			count++
		}
		t.offset, t.inLongLine = t.offset+int64(len(line)), long
	}
	return 0, errors.New("searching took too long; simplify match, or raise timeout")
}

// lineMatches lets $ pass over spaces at the end of the line, which nobody can see.
func lineMatches(match *regexp.Regexp, line []byte) bool {
	text := bytes.TrimRight(bytes.TrimPrefix(line, []byte("\ufeff")), "\r\n")
	trimmed := bytes.TrimRight(text, " \t")
	return match.Match(text) || len(trimmed) < len(text) && match.Match(trimmed)
}

func (t *tail) moveTo(offset int64) (err error) {
	t.offset = offset
	t.mark, err = t.before(offset)
	return err
}

func (t *tail) before(offset int64) ([]byte, error) {
	mark := make([]byte, min(offset, markSize))
	n, err := t.file.ReadAt(mark, offset-int64(len(mark)))
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return mark[:n], err
}

// linked reports whether the file still has a name.
func (t *tail) linked() bool {
	info, err := t.file.Stat()
	if err != nil {
		return false
	}
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && stat.Nlink > 0
}

func (t *tail) close() {
	if t != nil {
		_ = t.file.Close() // only read
	}
}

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

	"homeostat/sensors/internal/sensing"

	"golang.org/x/sys/unix"
)

const (
	// maxLogRead is the most that is searched of one file in one sample.
	maxLogRead = 64 << 20
	// markSize is how many bytes are remembered, to find the place again in a log that was rewritten or copied.
	markSize = 4 << 10
)

// matcher selects lines, and keeps the latest as evidence.
type matcher struct {
	expression *regexp.Regexp
	latest     *sensing.Lines
}

// tail is a place in an open file.
type tail struct {
	file *os.File
	// info is from the latest reading.
	info   fs.FileInfo
	offset int64
	// mark is what stood just before offset.
	mark []byte
	// inLongLine says that the rest of the line at offset has been dealt with.
	inLongLine bool
}

// advance moves past what is new, and returns its bytes or its matching lines.
func (t *tail) advance(ctx context.Context, match *matcher) (added float64, err error) {
	info, err := t.file.Stat()
	if err != nil {
		return 0, err
	}
	if !t.holds(t.offset, t.mark) {
		if added, err = t.relocate(ctx, match, info.Size()); err != nil {
			return 0, err
		}
	}
	t.info = info
	grown := info.Size() - t.offset
	if match == nil {
		return added + float64(grown), t.moveTo(info.Size())
	}
	if grown > maxLogRead {
		return 0, fmt.Errorf("grew by more than %d MiB in one sample, which is too much to search; sample more often, or drop match", maxLogRead>>20)
	}
	count, err := t.countLines(ctx, match, io.NewSectionReader(t.file, t.offset, grown), grown)
	return added + float64(count), errors.Join(err, t.moveTo(t.offset))
}

// countLines reads at most size bytes, from the offset on. It leaves an unfinished line for next
// time, and judges a very long one by its beginning.
func (t *tail) countLines(ctx context.Context, match *matcher, text io.Reader, size int64) (count int, err error) {
	lines := bufio.NewReaderSize(text, int(min(maxText, size+1)))
	for ctx.Err() == nil {
		line, err := lines.ReadSlice('\n')
		long := errors.Is(err, bufio.ErrBufferFull)
		if errors.Is(err, io.EOF) {
			return count, nil
		} else if err != nil && !long {
			return 0, err
		}
		if !t.inLongLine && lineMatches(match.expression, line) {
			count++
			match.latest.Add(line)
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
	t.mark, err = t.before(offset, markSize)
	return err
}

// holds reports whether text stands just before offset.
func (t *tail) holds(offset int64, text []byte) bool {
	found, err := t.before(offset, int64(len(text)))
	return err == nil && bytes.Equal(found, text)
}

// before returns at most size bytes that stand before offset.
func (t *tail) before(offset, size int64) ([]byte, error) {
	text := make([]byte, min(offset, size))
	n, err := t.file.ReadAt(text, offset-int64(len(text)))
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return text[:n], err
}

// stat returns zeros if it fails.
func (t *tail) stat() (stat unix.Stat_t) {
	_ = unix.Fstat(int(t.file.Fd()), &stat)
	return stat
}

// linked reports whether the file still has a name.
func (t *tail) linked() bool { return t.stat().Nlink > 0 }

func (t *tail) close() { _ = t.file.Close() } // It was only read.

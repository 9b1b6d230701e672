package measure

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"

	"homeostat/sensors/internal/sensing"
)

// maxRenamed is how many renamed logs are followed, for writers that have not opened the new one.
const maxRenamed = 3

// Log is a counter of the bytes added to a log since it was first seen, or with Match of the lines that match.
type Log struct {
	Path  string
	Match *regexp.Regexp

	// tails are the file that Path names, last, and before it those that it named earlier.
	tails  []*tail
	total  float64
	latest sensing.Lines
}

// Details returns the latest lines that have matched since it was last called.
func (l *Log) Details() []string { return l.latest.Take() }

// Number implements Source.
func (l *Log) Number(ctx context.Context, _ sensing.Round, _ *sensing.Report) (float64, error) {
	err := l.advance(ctx)
	if err != nil {
		l.closeFirst(len(l.tails))
	}
	return l.total, err
}

func (l *Log) advance(ctx context.Context) error {
	// The known files go first, so that a rewritten one is compared with all that its predecessor held.
	for _, t := range l.tails {
		if err := l.count(ctx, t); err != nil {
			return err
		}
	}
	next, err := l.follow()
	if err == nil && next != nil {
		err = l.count(ctx, next)
	}
	// An open file that has been deleted would keep its room on the disk.
	for i := len(l.tails) - 2; i >= 0; i-- {
		if !l.tails[i].linked() {
			l.tails[i].close()
			l.tails = slices.Delete(l.tails, i, i+1)
		}
	}
	l.closeFirst(len(l.tails) - 1 - maxRenamed)
	return err
}

func (l *Log) count(ctx context.Context, t *tail) error {
	var match *matcher
	if l.Match != nil {
		match = &matcher{l.Match, &l.latest}
	}
	added, err := t.advance(ctx, match)
	if l.total += added; err != nil {
		return sensing.Failf("cannot search the log", "%s: %w", l.Path, err)
	}
	return nil
}

// follow puts the file that Path names last among the tails, and returns its tail if that is new.
// The first file is read from its end, a rewritten one from where the old lines end, and any other from its start.
func (l *Log) follow() (*tail, error) {
	file, info, err := openRegular(l.Path)
	if errors.Is(err, fs.ErrNotExist) && len(l.tails) > 0 && l.tails[len(l.tails)-1].linked() {
		return nil, nil // It was renamed, and the new file is yet to come.
	} else if err != nil {
		return nil, err
	}
	next := &tail{file: file, info: info}
	if i := slices.IndexFunc(l.tails, func(t *tail) bool { return os.SameFile(info, t.info) }); i >= 0 {
		next.close()
		known := l.tails[i]
		l.tails = append(slices.Delete(l.tails, i, i+1), known)
		return nil, nil
	}
	start := info.Size()
	if len(l.tails) > 0 {
		start, err = next.startAfter(l.tails[len(l.tails)-1])
	}
	l.tails = append(l.tails, next)
	if err = errors.Join(err, next.moveTo(start)); err != nil {
		return nil, fmt.Errorf("%s: %w", l.Path, err)
	}
	return next, nil
}

// Close releases the files. The log may be used again, and then starts from the end.
func (l *Log) Close() error {
	l.closeFirst(len(l.tails))
	return nil
}

func (l *Log) closeFirst(count int) {
	for _, t := range l.tails[:max(count, 0)] {
		t.close()
	}
	l.tails = slices.Delete(l.tails, 0, max(count, 0))
}

package runlog

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"homeostat/internal/state/statedir"
	"homeostat/internal/state/statefile"
)

const (
	// maxLog bounds the segments together, beyond the one that is being filled.
	maxLog = 32 << 20
	// segmentBytes is the size at which the next segment is begun.
	segmentBytes = 256 << 10
	// maxFile is more than any segment or draft that this package writes.
	maxFile = 16 << 20

	segmentPrefix, extension = "runs-", ".jsonl"
)

// Log is a host's records: one a line, in segments that are named by their first sequence number.
// A record is only ever appended, so a crash can tear no line but the last.
type Log struct{ Dirs statedir.Dirs }

func (l Log) folder() string { return filepath.Join(l.Dirs.Agent, "history") }

// list returns the paths that have this prefix, in the order of their names.
func (l Log) list(prefix, suffix string) (paths []string, err error) {
	entries, err := os.ReadDir(l.folder())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) && strings.HasSuffix(entry.Name(), suffix) {
			paths = append(paths, filepath.Join(l.folder(), entry.Name()))
		}
	}
	return paths, err
}

func (l Log) segments() ([]string, error) {
	paths, err := l.list(segmentPrefix, extension)
	return slices.DeleteFunc(paths, func(path string) bool { return firstOf(path) == 0 }), err
}

func (l Log) segment(first uint64) string {
	return filepath.Join(l.folder(), fmt.Sprintf("%s%012d%s", segmentPrefix, first, extension))
}

// firstOf is 0 for a file that is not a segment.
func firstOf(segment string) uint64 {
	first, _ := strconv.ParseUint(strings.TrimSuffix(strings.TrimPrefix(filepath.Base(segment), segmentPrefix), extension), 10, 63)
	return first
}

// Read gives visit the stored records in order, and then those of runs that have changed something but are
// not stored yet. It writes nothing. What cannot be understood is left out, and told to warn.
func (l Log) Read(visit func(Record), warn func(error)) error {
	drafts := l.readDrafts(warn) // First, so that a run that ends meanwhile is not missed.
	segments, err := l.segments()
	if err != nil {
		return err
	}
	for _, path := range segments {
		records, err := readFile(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // It may just have been pruned.
			warn(err)
		}
		for _, r := range records {
			drafts = slices.DeleteFunc(drafts, r.sameRun)
			visit(r)
		}
	}
	for _, r := range drafts {
		visit(r)
	}
	return nil
}

func (r Record) sameRun(other Record) bool {
	return r.Started.Equal(other.Started) && r.Policy == other.Policy && len(r.Repairs) > 0
}

// readFile returns the records that it can read, even with an error. A last line without its end
// may still be being written, and is an error only if it has zeros.
func readFile(path string) (records []Record, err error) {
	file, err := statefile.Open(path, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFile))
	number := 0
	for line := range bytes.Lines(data) {
		number++
		r, problem := Decode(line)
		switch {
		case problem == nil:
			records = append(records, r)
		case errors.Is(problem, statefile.ErrNewer):
			err = fmt.Errorf("%s:%d is %w, and is left out; upgrade to read it", path, number, problem)
		case err == nil && bytes.ContainsAny(line, "\n\x00") && len(bytes.TrimSpace(line)) > 0:
			err = fmt.Errorf("%s:%d is %w; the records that can be read are shown", path, number, problem)
		}
	}
	return records, err
}

// Decode reads a stored line. Its error matches statefile.ErrDamaged or statefile.ErrNewer.
func Decode(line []byte) (r Record, err error) {
	switch _, err = statefile.Unmarshal(bytes.TrimPrefix(line, []byte("\uFEFF")), Version, &r); {
	case errors.Is(err, statefile.ErrNewer):
		return Record{}, statefile.ErrNewer
	case err != nil || r.Started.IsZero():
		return Record{}, statefile.ErrDamaged
	}
	return r, nil
}

// Encode gives the line in which a record is stored.
func Encode(r Record) ([]byte, error) {
	r.Version = 0 // Marshal writes it.
	return statefile.Marshal(Version, r)
}

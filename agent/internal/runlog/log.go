package runlog

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"homeostat/agent/internal/state"
	"homeostat/internal/state/atomicfile"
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

// maxOpenFindingsFiles is how many policies' open findings outlast a pruning.
const maxOpenFindingsFiles = 100

// lock makes the folder, and waits until no other agent is writing in it.
func (l Log) lock() (unlock func(), err error) {
	if unlock, err = state.Lock(l.Dirs); err != nil {
		return nil, err
	}
	if err := atomicfile.MkdirAsSelf(l.folder(), 0o700); err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

// append numbers a record and stores it. Only a run that changed something waits for the disk.
// The caller holds the lock.
func (l Log) append(r Record) error {
	file, next, err := l.openEnd()
	if err != nil {
		return err
	}
	r.Sequence = next
	line, err := Encode(r)
	if err == nil {
		_, err = file.Write(line)
	}
	if err == nil && len(r.Repairs) > 0 {
		err = errors.Join(file.Sync(), state.Sync(l.folder()))
	}
	return errors.Join(err, file.Close())
}

// openEnd opens the segment that the next record belongs in.
func (l Log) openEnd() (file *os.File, next uint64, err error) {
	const flag = os.O_RDWR | os.O_APPEND | os.O_CREATE
	segments, err := l.segments()
	if err != nil {
		return nil, 0, err
	}
	path := l.segment(1)
	if len(segments) > 0 {
		path = segments[len(segments)-1]
	}
	if file, err = statefile.Open(path, flag); err != nil {
		return nil, 0, err
	}
	next, length, err := mendEnd(file)
	if err != nil {
		return nil, 0, errors.Join(err, file.Close())
	}
	if length < segmentBytes {
		return file, next, nil
	}
	_ = file.Close() // The next segment does not depend on it.
	if file, err = statefile.Open(l.segment(next), flag); err == nil {
		l.prune(segments)
	}
	return file, next, err
}

// checkEnd finds what the next append would mend in silence. The caller holds the lock.
func (l Log) checkEnd() error {
	segments, _ := l.segments() // The append gives the same error.
	if n := len(segments) - 1; n >= 0 && state.IsCut(segments[n]) {
		return fmt.Errorf("%s is cut short, as by a power cut or a full disk", segments[n])
	}
	return nil
}

// mendEnd removes a torn last line, and finds the next sequence number. A damaged line keeps its number.
func mendEnd(file *os.File) (next uint64, length int64, err error) {
	data, err := io.ReadAll(io.LimitReader(file, maxFile))
	if err != nil {
		return 0, 0, err
	}
	lines := slices.Collect(bytes.Lines(data))
	if n := len(lines) - 1; n >= 0 && !bytes.HasSuffix(lines[n], []byte("\n")) {
		if _, problem := Decode(lines[n]); errors.Is(problem, statefile.ErrDamaged) {
			data, lines = data[:len(data)-len(lines[n])], lines[:n]
			err = file.Truncate(int64(len(data)))
		} else {
			_, err = file.WriteString("\n")
		}
	}
	next = firstOf(file.Name()) + uint64(len(lines))
	for _, line := range slices.Backward(lines) {
		last, problem := Decode(line)
		if errors.Is(problem, statefile.ErrNewer) {
			return 0, 0, fmt.Errorf("%s is %w; upgrade, or move its folder away", file.Name(), problem)
		}
		if problem == nil {
			next = max(next, last.Sequence+1)
			break
		}
	}
	return next, int64(len(data)), err
}

// prune goes by how much is held, so a wrong clock loses nothing. What cannot be removed is tried again next time.
func (l Log) prune(segments []string) {
	var total int64
	for _, path := range slices.Backward(segments) {
		if info, err := os.Lstat(path); err == nil {
			if total += info.Size(); total > maxLog {
				_ = os.Remove(path)
			}
		}
	}
	files, _ := l.list(openFindingsPrefix, ".json")
	written := map[string]int64{}
	for _, path := range files {
		if info, err := os.Lstat(path); err == nil {
			written[path] = info.ModTime().UnixNano()
		}
	}
	slices.SortFunc(files, func(a, b string) int { return cmp.Compare(written[b], written[a]) })
	for _, path := range files[min(len(files), maxOpenFindingsFiles):] {
		_ = os.Remove(path)
	}
}

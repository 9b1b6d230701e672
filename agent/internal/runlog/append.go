package runlog

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"homeostat/agent/internal/state"
	"homeostat/internal/state/atomicfile"
	"homeostat/internal/state/statefile"
)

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

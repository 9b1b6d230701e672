package runlog

import (
	"errors"
	"io/fs"
	"os"
	"slices"

	"homeostat/agent/internal/state"
	"homeostat/internal/state/filelock"
	"homeostat/internal/state/statefile"
)

const (
	draftPrefix = "begun-"
	// maxDraft is the size at which a draft takes no more.
	maxDraft = 4 << 20
)

// draft lists the changes that a run has begun, each as a Record of its own, until the run is stored.
// The run holds a lock on it, so a draft that is not locked is that of a run that was killed.
type draft struct {
	file  *os.File
	bytes int
}

func (l Log) newDraft() (*draft, error) {
	unlock, err := l.lock()
	if err != nil {
		return nil, err
	}
	defer unlock()
	file, err := os.CreateTemp(l.folder(), draftPrefix+"*"+extension)
	if err != nil {
		return nil, err
	}
	d := &draft{file: file}
	if err := filelock.Wait(file); err != nil {
		return nil, errors.Join(err, d.discard())
	}
	return d, nil
}

func (d *draft) add(r Record) error {
	line, err := Encode(r)
	if err != nil || d.bytes >= maxDraft {
		return err
	}
	d.bytes += len(line)
	_, err = d.file.Write(line)
	return err
}

func (d *draft) discard() error { return errors.Join(os.Remove(d.file.Name()), d.file.Close()) }

// readDraft joins a draft's lines. The record has no Repairs if there were none to read.
func readDraft(path string) (Record, error) {
	ending := Killed
	if state.IsLocked(path) {
		ending = Running
	}
	parts, err := readFile(path)
	var whole Record
	for _, part := range parts {
		part.Repairs = append(whole.Repairs, part.Repairs...)
		whole = part
	}
	whole.Ending = ending
	whole.trim()
	return whole, err
}

func (l Log) readDrafts(warn func(error)) (records []Record) {
	paths, _ := l.list(draftPrefix, extension) // Listing the segments gives the same error.
	for _, path := range paths {
		r, err := readDraft(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			warn(err)
		}
		if len(r.Repairs) > 0 {
			records = append(records, r)
		}
	}
	slices.SortFunc(records, func(a, b Record) int { return a.Started.Compare(b.Started) })
	return records
}

// adoptKilled stores the drafts of runs that were killed. The caller holds the lock.
func (l Log) adoptKilled() error {
	paths, err := l.list(draftPrefix, extension)
	for _, path := range slices.DeleteFunc(paths, state.IsLocked) {
		r, problem := readDraft(path)
		if errors.Is(problem, statefile.ErrNewer) {
			continue
		}
		if len(r.Repairs) > 0 && !l.endsWith(r) {
			if err := l.append(r); err != nil {
				return err
			}
		}
		err = errors.Join(err, os.Remove(path))
	}
	return err
}

// endsWith finds a run that was killed between storing its record and discarding its draft.
func (l Log) endsWith(r Record) bool {
	segments, _ := l.segments()
	return slices.ContainsFunc(segments[max(0, len(segments)-2):], func(path string) bool {
		stored, _ := readFile(path)
		return slices.ContainsFunc(stored, func(s Record) bool { return s.sameRun(r) })
	})
}

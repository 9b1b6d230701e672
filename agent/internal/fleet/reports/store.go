package reports

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"homeostat/agent/internal/fleet/identity"
	"homeostat/agent/internal/runlog"
	"homeostat/agent/internal/state"
	"homeostat/internal/state/statedir"
	"homeostat/internal/state/statefile"
)

// The files of a host are named by its key, and end in these.
const (
	folderName                     = "reports"
	newRecords, oldRecords, status = ".jsonl", ".old.jsonl", ".json"
)

// Store is the reports that a hub has. Goroutines may share one. Any process may read, while only the
// server writes.
type Store struct {
	Dirs statedir.Dirs

	// cache and writers are by fingerprint. They hold values of the types cached and *sync.Mutex.
	cache, writers sync.Map
}

// stored is a status file. The records are the truth, and it can be made again from them.
type stored struct {
	Status
	// Bytes is the length of the newer file of records that it accounts for.
	Bytes int64 `json:"bytes"`
}

type cached struct {
	stored
	file fs.FileInfo
}

func (s *Store) folder() string { return filepath.Join(s.Dirs.Agent, folderName) }

func (s *Store) path(key identity.Fingerprint, suffix string) string {
	return filepath.Join(s.folder(), string(key)+suffix)
}

func (s *Store) statusFile(key identity.Fingerprint) state.File[stored] {
	return state.File[stored]{Dirs: s.Dirs, Name: filepath.Join(folderName, string(key)+status), Version: 1, MaxBytes: 3 * stateBytes}
}

// Status is zero for a host that has never reported. It costs one stat unless the host has reported
// since. Its slices are shared, and must not be changed.
func (s *Store) Status(key identity.Fingerprint) (Status, error) {
	got, err := s.read(key)
	return got.Status, err
}

func (s *Store) read(key identity.Fingerprint) (stored, error) {
	file := s.statusFile(key)
	info, err := os.Lstat(file.Path())
	if errors.Is(err, fs.ErrNotExist) {
		return stored{}, nil
	} else if err != nil {
		return stored{}, err
	}
	value, _ := s.cache.Load(key)
	if c, ok := value.(cached); ok && os.SameFile(c.file, info) && c.file.ModTime().Equal(info.ModTime()) && c.file.Size() == info.Size() {
		return c.stored, nil
	}
	got, err := file.Read()
	if err == nil {
		s.cache.Store(key, cached{got, info})
	}
	return got, err
}

// Records gives visit a host's records, of all its policies, in the order in which it stored them. It
// visits all that can be read even if it returns an error.
func (s *Store) Records(key identity.Fingerprint, visit func(runlog.Record)) error {
	return s.records(key, nil, visit)
}

// RecordsFrom is Records from the one that has a mark, or all of them if none has.
// It does not decode the earlier ones, which is most of the cost of reading.
func (s *Store) RecordsFrom(key identity.Fingerprint, mark Mark, visit func(runlog.Record)) error {
	number, reached, found := fmt.Appendf(nil, `"sequence":%d,`, mark.Sequence), false, false
	err := s.records(key, func(line []byte) bool {
		reached = reached || bytes.Contains(line, number)
		return reached
	}, func(r runlog.Record) {
		if found = found || MarkOf(r).Is(mark); found {
			visit(r)
		}
	})
	if !found {
		return s.Records(key, visit)
	}
	return err
}

// Repairs is Records, of the runs that changed something or tried to.
func (s *Store) Repairs(key identity.Fingerprint, visit func(runlog.Record)) error {
	return s.records(key, func(line []byte) bool { return bytes.Contains(line, []byte(`"repairs":`)) }, visit)
}

func (s *Store) records(key identity.Fingerprint, wanted func(line []byte) bool, visit func(runlog.Record)) error {
	// The newer is opened first: if it becomes the older meanwhile, it is met twice, and not missed.
	newer, newErr := openRecords(s.path(key, newRecords))
	older, oldErr := openRecords(s.path(key, oldRecords))
	defer newer.Close()
	defer older.Close()
	a, _ := newer.Stat() // A nil file has no info, and is the same as no other.
	b, _ := older.Stat()
	if oldErr == nil && !os.SameFile(a, b) {
		_, oldErr = scan(older, wanted, visit)
	}
	if newErr == nil {
		_, newErr = scan(newer, wanted, visit)
	}
	return errors.Join(oldErr, newErr)
}

// openRecords returns nil for a file that does not exist.
func openRecords(path string) (*os.File, error) {
	file, err := statefile.Open(path, os.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return file, err
}

// scan returns the length of the whole lines. What follows them is being written, or was torn by a crash.
// Unless wanted is nil, it decodes only the lines which that accepts.
func scan(file *os.File, wanted func(line []byte) bool, visit func(runlog.Record)) (whole int64, trouble error) {
	if file == nil {
		return 0, nil
	}
	lines := bufio.NewReaderSize(io.LimitReader(file, fileBytes+8*reportBytes), 64<<10)
	for number := 1; ; number++ {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return whole, trouble
		} else if err != nil {
			return whole, err
		}
		if whole += int64(len(line)); wanted != nil && !wanted(line) {
			continue
		}
		switch r, err := runlog.Decode(line); {
		case errors.Is(err, statefile.ErrNewer):
			return whole, fmt.Errorf("%s:%d is %w; upgrade", file.Name(), number, err)
		case err == nil:
			visit(r)
		case trouble == nil:
			trouble = fmt.Errorf("%s:%d is %w, and is left out", file.Name(), number, statefile.ErrDamaged)
		}
	}
}

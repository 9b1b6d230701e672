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
	"strings"
	"sync"
	"time"

	"homeostat/agent/internal/fleet/identity"
	"homeostat/agent/internal/runlog"
	"homeostat/agent/internal/state"
	"homeostat/internal/state/atomicfile"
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

// fileBytes is the size at which a host's newer file of records replaces its older.
const fileBytes = 2 << 20

func (s *Store) lock(key identity.Fingerprint) (unlock func()) {
	value, _ := s.writers.LoadOrStore(key, new(sync.Mutex))
	mutex, _ := value.(*sync.Mutex)
	mutex.Lock()
	return mutex.Unlock
}

// Last returns the Mark that a host's next report must follow.
func (s *Store) Last(key identity.Fingerprint) (Mark, error) {
	defer s.lock(key)()
	now, err := s.recover(key)
	return now.Last, err
}

// Add stores a report if it follows the host's last record, and in any case returns the last record's
// Mark. The records are on the disk when it returns. Only one process may call it.
func (s *Store) Add(key identity.Fingerprint, report Report, now time.Time) (Mark, error) {
	defer s.lock(key)()
	next, err := s.recover(key)
	if err != nil || !report.After.Is(next.Last) || len(report.Records) == 0 {
		return next.Last, err
	}
	var lines []byte
	ofPolicy := false
	for _, r := range report.Records {
		line, err := runlog.Encode(r)
		if err != nil {
			return Mark{}, err
		}
		lines, ofPolicy = append(lines, line...), next.add(r)
	}
	if ofPolicy && report.State != nil {
		next.hear(*report.State, now.UTC())
	}
	if next.Bytes, err = s.append(key, next.Bytes, lines); err != nil {
		return Mark{}, err
	}
	return next.Last, s.save(key, next)
}

func (s *Store) save(key identity.Fingerprint, content stored) error {
	defer s.cache.Delete(key) // Two files in one tick of the clock may look the same.
	return s.statusFile(key).Replace(content)
}

// recover returns a status that accounts for all stored records. They differ after a crash between
// the two writes, and after a power cut, since only the records wait for the disk.
func (s *Store) recover(key identity.Fingerprint) (stored, error) {
	old, err := s.read(key)
	if err != nil && !errors.Is(err, statefile.ErrDamaged) {
		return stored{}, err
	}
	var size int64
	if info, err := os.Lstat(s.path(key, newRecords)); err == nil {
		size = info.Size()
	}
	_, noOlder := os.Lstat(s.path(key, oldRecords))
	// A zeroed end has the right size. Once the status is rebuilt, the host sends those records again.
	if err == nil && size == old.Bytes && (size > 0 && !state.IsCut(s.path(key, newRecords)) || size == 0 && noOlder != nil) {
		return old, nil
	}
	var rebuilt stored
	for _, suffix := range []string{oldRecords, newRecords} {
		file, err := openRecords(s.path(key, suffix))
		if err != nil {
			return stored{}, err
		}
		rebuilt.Bytes, err = scan(file, nil, func(r runlog.Record) {
			if rebuilt.add(r); MarkOf(r).Is(old.Last) {
				rebuilt.Status = old.Status // It knows of records that have since been dropped.
			}
		})
		if _ = file.Close(); err != nil && !errors.Is(err, statefile.ErrDamaged) {
			return stored{}, err
		}
	}
	return rebuilt, s.save(key, rebuilt)
}

// append writes lines at an offset, over anything torn, and returns the file's new length.
func (s *Store) append(key identity.Fingerprint, offset int64, lines []byte) (int64, error) {
	path := s.path(key, newRecords)
	if offset >= fileBytes {
		if err := errors.Join(os.Truncate(path, offset), os.Rename(path, s.path(key, oldRecords))); err != nil {
			return 0, err
		}
		offset = 0
	}
	if offset == 0 {
		if err := s.makeFolder(); err != nil {
			return 0, err
		}
		return int64(len(lines)), atomicfile.Write(path, lines, 0o600)
	}
	file, err := statefile.Open(path, os.O_WRONLY)
	if err != nil {
		return 0, err
	}
	if err = file.Truncate(offset); err == nil {
		_, err = io.NewOffsetWriter(file, offset).Write(lines)
	}
	if err == nil {
		err = file.Sync()
	}
	if err != nil {
		_ = file.Truncate(offset) // What is not known to be on the disk must not pass for stored.
	}
	return offset + int64(len(lines)), errors.Join(err, file.Close())
}

func (s *Store) makeFolder() error {
	if _, err := os.Lstat(s.folder()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := s.Dirs.MakeForAgent(); err != nil {
		return err
	}
	if err := atomicfile.MkdirAsSelf(s.folder(), 0o700); err != nil {
		return err
	}
	return state.Sync(s.Dirs.Agent)
}

// Prune removes the files of keys that are not among peers, once they have not changed for a month.
// The wait is for a trust store that was lost, and is being put back.
func (s *Store) Prune(peers []identity.Peer, now time.Time) error {
	const grace = 31 * 24 * time.Hour
	known := map[string]bool{}
	for _, p := range peers {
		known[string(p.Fingerprint)] = true
	}
	entries, err := os.ReadDir(s.folder())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		name, _, _ := strings.Cut(entry.Name(), ".")
		key, notKey := identity.ParseFingerprint(name)
		if info, gone := entry.Info(); notKey == nil && gone == nil && !known[name] && now.Sub(info.ModTime()) > grace {
			err = errors.Join(err, os.Remove(s.path(key, entry.Name()[len(name):])))
		}
	}
	return err
}

// DefaultSilence lets a host on the hourly schedule miss one run.
const DefaultSilence = 150 * time.Minute

// ErrNoHub means that no server has run in this state folder.
var ErrNoHub = errors.New("this host is not a hub: envagent serve has never run with this state folder; run this on the hub, as its user")

// Settings are what the server leaves for the commands that read its reports.
type Settings struct {
	SilentAfter time.Duration `json:"silent_after_ns"`
	// Policy is the absolute path of the server's file.
	Policy string `json:"policy"`
}

func (s *Store) settingsFile() state.File[Settings] {
	return state.File[Settings]{Dirs: s.Dirs, Name: "reports.json", Version: 1, MaxBytes: 64 << 10}
}

// Settings returns those with which the server last started, or ErrNoHub.
func (s *Store) Settings() (Settings, error) {
	settings, err := s.settingsFile().Read()
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = ErrNoHub
	case errors.Is(err, statefile.ErrDamaged):
		err = fmt.Errorf("%w; restart envagent serve, which writes it again", err)
	}
	return settings, err
}

// SaveSettings writes only if they have changed.
func (s *Store) SaveSettings(settings Settings) error {
	if old, err := s.Settings(); err == nil && old == settings {
		return nil
	}
	return s.settingsFile().Write(settings)
}

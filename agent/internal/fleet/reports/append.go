package reports

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"
	"time"

	"homeostat/agent/internal/fleet/identity"
	"homeostat/agent/internal/runlog"
	"homeostat/agent/internal/state"
	"homeostat/internal/state/atomicfile"
	"homeostat/internal/state/statefile"
)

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

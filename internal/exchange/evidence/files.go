package evidence

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"homeostat/internal/exchange/feed"
	"homeostat/internal/state/atomicfile"
	"homeostat/internal/state/statefile"
)

const (
	// MaxBytes is the largest file that is written or read. A usual one has under 4 KiB.
	MaxBytes = 64 << 10

	extension = ".json"
	idTime    = "20060102T150405.000Z"
)

// idForm is that of NewID, or that which the first release gave to the incidents that it mailed.
var idForm = regexp.MustCompile(`^(\d{8}T\d{6}\.\d{3}Z-[a-z0-9_]{1,220}|\d{8}-\d{4}-\d{1,9})$`)

// NewID returns the ID of an episode or an incident. IDs sort by start.
func NewID(observable string, start time.Time) string {
	return start.UTC().Format(idTime) + "-" + observable
}

// IsID reports whether text has the form of an ID. Such text is safe in a file name, a link or a mail header.
func IsID(text string) bool { return idForm.MatchString(text) }

// ObservableOf returns the observable in an episode's ID, and whether it is one.
func ObservableOf(id string) (string, bool) {
	_, name, _ := strings.Cut(id, "Z-")
	return name, IsID(id) && feed.ValidName(name) == nil
}

// Record is what a Folder holds.
type Record interface {
	Episode | Incident
	// Key returns the ID.
	Key() string
}

// Key implements Record.
func (e Episode) Key() string { return e.ID }

// Key implements Record.
func (i Incident) Key() string { return i.ID }

// Folder holds one file for each record. It is private to the daemon's user.
type Folder[T Record] string

// Episodes returns the folder of episodes within the daemon's state folder.
func Episodes(daemonDir string) Folder[Episode] {
	return Folder[Episode](filepath.Join(daemonDir, "evidence"))
}

// Incidents returns the folder of incidents within the daemon's state folder.
func Incidents(daemonDir string) Folder[Incident] {
	return Folder[Incident](filepath.Join(daemonDir, "incidents"))
}

// Path is where the record with this ID lies.
func (f Folder[T]) Path(id string) string { return filepath.Join(string(f), id+extension) }

func (f Folder[T]) file(id string) statefile.File[T] {
	return statefile.File[T]{Path: f.Path(id), Version: 1, MaxBytes: MaxBytes}
}

// Write replaces the record's file, and makes the folder if need be. It does not wait for the disk.
func (f Folder[T]) Write(record T) error {
	if err := atomicfile.Mkdir(string(f), 0o700); err != nil {
		return err
	}
	return f.file(record.Key()).Replace(record)
}

// Read returns one record. The ID may come from anywhere.
func (f Folder[T]) Read(id string) (record T, err error) {
	if !IsID(id) {
		return record, fmt.Errorf("the ID %.60q: %w", id, fs.ErrNotExist)
	}
	if record, err = f.file(id).Read(); err == nil && record.Key() != id {
		var none T
		return none, fmt.Errorf("%s is %w: it does not have the ID that its name says", f.Path(id), statefile.ErrDamaged)
	}
	return record, err
}

// RemoveDrafts deletes what a writer that was killed has left. Only the folder's one writer may call it.
func (f Folder[T]) RemoveDrafts() {
	entries, _ := os.ReadDir(string(f)) // IDs reports a folder that cannot be read.
	for _, entry := range entries {
		if atomicfile.IsDraft(entry.Name()) {
			_ = os.Remove(filepath.Join(string(f), entry.Name())) // It is tried again at the next start.
		}
	}
}

// IDs lists the records that are named for these observables, or all, oldest first. A folder that does
// not exist has none. The error matches fs.ErrPermission for a user who may not read evidence.
func (f Folder[T]) IDs(observables ...string) ([]string, error) {
	entries, err := os.ReadDir(string(f))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var ids []string
	for _, entry := range entries {
		id, ours := strings.CutSuffix(entry.Name(), extension)
		if name, _ := ObservableOf(id); ours && IsID(id) && (len(observables) == 0 || slices.Contains(observables, name)) {
			ids = append(ids, id)
		}
	}
	return ids, nil
}

// List reads the records that IDs lists. Those that cannot be read are left out, and explained in skipped.
func (f Folder[T]) List(observables ...string) (records []T, skipped []error, err error) {
	ids, err := f.IDs(observables...)
	for _, id := range ids {
		if record, err := f.Read(id); err == nil {
			records = append(records, record)
		} else if !errors.Is(err, fs.ErrNotExist) { // The daemon may have just pruned it.
			skipped = append(skipped, err)
		}
	}
	return records, skipped, err
}

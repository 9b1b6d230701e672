package evidence

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"homeostat/internal/atomicfile"
	"homeostat/internal/checkedjson"
	"homeostat/internal/feed"
)

const (
	// Version is the format that this package writes.
	Version = 1
	// MaxBytes is the largest file that is written or read. A usual one has under 4 KiB.
	MaxBytes = 32 << 10

	extension = ".json"
	idTime    = "20060102T150405.000Z"
)

// Folder holds one file for each incident. It is private to the daemon's user.
type Folder string

// In returns the folder within the daemon's state folder.
func In(daemonDir string) Folder { return Folder(filepath.Join(daemonDir, "evidence")) }

// NewID returns the ID of an incident. IDs sort by start.
func NewID(observable string, start time.Time) string {
	return start.UTC().Format(idTime) + "-" + observable
}

// Path is where the incident with this ID lies.
func (f Folder) Path(id string) string { return filepath.Join(string(f), id+extension) }

// Write replaces the incident's file, and makes the folder if need be. It does not wait for the disk.
func (f Folder) Write(i Incident) error {
	i.Version = Version
	data, err := checkedjson.Marshal(i)
	if err != nil {
		return fmt.Errorf("encode incident %s: %w", i.ID, err)
	}
	if len(data) >= MaxBytes {
		return fmt.Errorf("incident %s would be over %d KiB", i.ID, MaxBytes>>10)
	}
	if err := atomicfile.Mkdir(string(f), 0o700); err != nil {
		return err
	}
	return atomicfile.Replace(f.Path(i.ID), append(data, '\n'), 0o600)
}

// RemoveDrafts deletes what a writer that was killed has left. Only the folder's one writer may call it.
func (f Folder) RemoveDrafts() {
	entries, _ := os.ReadDir(string(f)) // IDs reports a folder that cannot be read.
	for _, entry := range entries {
		if atomicfile.IsDraft(entry.Name()) {
			_ = os.Remove(filepath.Join(string(f), entry.Name())) // It is tried again at the next start.
		}
	}
}

// IDs lists the incidents of the named observables, or of all, oldest first. A folder that does
// not exist has none. The error matches fs.ErrPermission for a user who may not read evidence.
func (f Folder) IDs(observables ...string) ([]string, error) {
	entries, err := os.ReadDir(string(f))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var ids []string
	for _, entry := range entries {
		id, ours := strings.CutSuffix(entry.Name(), extension)
		if name, ok := ObservableOf(id); ours && ok && (len(observables) == 0 || slices.Contains(observables, name)) {
			ids = append(ids, id)
		}
	}
	return ids, nil
}

// ObservableOf returns the observable in an ID, and whether it is one.
func ObservableOf(id string) (string, bool) {
	stamp, name, _ := strings.Cut(id, "-")
	_, err := time.Parse(idTime, stamp)
	return name, err == nil && feed.ValidName(name) == nil
}

// List reads the incidents that IDs lists. Those that cannot be read are left out, and explained in skipped.
func (f Folder) List(observables ...string) (incidents []Incident, skipped []error, err error) {
	ids, err := f.IDs(observables...)
	for _, id := range ids {
		if i, err := f.Read(id); err == nil {
			incidents = append(incidents, i)
		} else if !errors.Is(err, fs.ErrNotExist) { // The daemon may have just pruned it.
			skipped = append(skipped, err)
		}
	}
	return incidents, skipped, err
}

// Read returns one incident. The ID may come from anywhere.
func (f Folder) Read(id string) (Incident, error) {
	name, ok := ObservableOf(id)
	if !ok {
		return Incident{}, fmt.Errorf("incident %.60q: %w", id, fs.ErrNotExist)
	}
	data, err := readPlain(f.Path(id))
	if err != nil {
		return Incident{}, err
	}
	var i Incident
	err = checkedjson.Unmarshal(data, &i)
	switch {
	case i.Version > Version:
		return Incident{}, fmt.Errorf("%s has format %d, and this program reads %d; upgrade it", f.Path(id), i.Version, Version)
	case err != nil || i.Version != Version || i.ID != id || i.Observable != name || i.Start.IsZero():
		return Incident{}, fmt.Errorf("%s is damaged: %w", f.Path(id), cmp.Or(err, errors.New("it is not the incident that its name says")))
	}
	return i, nil
}

// readPlain follows no link and waits on no pipe, since root may be reading another user's folder.
func readPlain(path string) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a plain file", path)
	}
	return io.ReadAll(io.LimitReader(file, MaxBytes))
}

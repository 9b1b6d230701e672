// Package silence keeps silences and acknowledgements as one file each, so that commands can
// change them whether or not the daemon is running.
package silence

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"homeostat/internal/series"
	"homeostat/internal/state/atomicfile"
	"homeostat/internal/state/filelock"
	"homeostat/internal/state/statefile"
)

const (
	// maxFiles bounds what the daemon reads at each sample.
	maxFiles = 256
	maxBytes = 64 << 10
	// lockGrace is how long a job's file is left alone, so that its writer can lock it.
	lockGrace = time.Minute
)

// Scope is what a silence or a maintenance window does.
type Scope struct {
	// Observables are names or globs. None means the whole host.
	Observables   series.Globs `json:"observables,omitempty"`
	PauseLearning bool         `json:"pause_learning,omitempty"`
}

// Covers reports whether the scope includes a name.
func (s Scope) Covers(name string) bool {
	return len(s.Observables) == 0 || s.Observables.Has(name)
}

// Silence has exactly one of Until, Job and Incident.
type Silence struct {
	ID string `json:"id"`
	Scope
	Since time.Time `json:"since"`
	Until time.Time `json:"until,omitzero"`
	// Job names the program for which it lasts.
	Job string `json:"job,omitempty"`
	// Incident makes it an acknowledgement, which stops that incident's reminders and nothing else.
	Incident string `json:"incident,omitempty"`
	Reason   string `json:"reason,omitempty"`
}

// Folder is where silences are kept.
type Folder string

// In returns the folder within the daemon's state folder.
func In(daemonDir string) Folder { return Folder(filepath.Join(daemonDir, "silences")) }

func (f Folder) file(name string) statefile.File[Silence] {
	return statefile.File[Silence]{Path: filepath.Join(string(f), name), Version: 1, MaxBytes: maxBytes}
}

// open gives a root that no link planted by the daemon's user can lead out of.
func (f Folder) open() (*os.Root, error) {
	parent, err := os.OpenRoot(filepath.Dir(string(f)))
	if err != nil {
		return nil, err
	}
	defer parent.Close()
	return parent.OpenRoot(filepath.Base(string(f)))
}

// Add gives a silence an ID, and saves it. One for a job counts only while it is held.
func (f Folder) Add(s Silence) (Silence, error) {
	if err := atomicfile.Mkdir(string(f), 0o700); err != nil {
		return s, err
	}
	if present, _ := f.Sweep(s.Since); len(present) >= maxFiles {
		return s, fmt.Errorf("there are %d silences already, which is the limit; cancel some", maxFiles)
	}
	s.ID = strings.ToLower(rand.Text()[:6])
	return s, f.file(s.ID + ".json").Write(s)
}

// Hold keeps a job's silence in force by a lock, which ends on Close or however this process dies.
func (f Folder) Hold(id string) (io.Closer, error) {
	root, err := f.open()
	if err != nil {
		return nil, err
	}
	defer root.Close()
	file, err := root.OpenFile(id+".json", os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if err := filelock.Wait(file); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// Remove ends a silence. The error matches fs.ErrNotExist if there is none of that ID.
func (f Folder) Remove(id string) error {
	root, err := f.open()
	if err != nil {
		return err
	}
	defer root.Close()
	return root.Remove(id + ".json")
}

// Sweep returns the silences in force, oldest first, and deletes those that are over.
// A file that cannot be read silences nothing, and is named in the error.
func (f Folder) Sweep(now time.Time) (active []Silence, err error) {
	root, err := f.open()
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer root.Close()
	entries, err := fs.ReadDir(root.FS(), ".")
	for _, entry := range entries {
		name := entry.Name()
		if !entry.Type().IsRegular() || path.Ext(name) != ".json" || name[0] == '.' {
			continue
		}
		switch s, held, readErr := f.read(root, name); {
		case errors.Is(readErr, fs.ErrNotExist):
		case readErr != nil:
			err = errors.Join(err, fmt.Errorf("%w; `envd silence --cancel %s` deletes it", readErr, strings.TrimSuffix(name, ".json")))
		case held || s.Incident != "" || now.Before(s.Until):
			active = append(active, s)
		case s.Job == "" || now.Sub(s.Since).Abs() > lockGrace:
			_ = root.Remove(name) // It is tried again at the next sweep.
		}
	}
	slices.SortStableFunc(active, func(a, b Silence) int { return a.Since.Compare(b.Since) })
	return active, err
}

func (f Folder) read(root *os.Root, name string) (s Silence, held bool, err error) {
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return s, false, err
	}
	defer file.Close()
	s, err = f.file(name).ReadOpened(file)
	s.ID = strings.TrimSuffix(name, ".json")
	return s, s.Job != "" && filelock.Held(file), err
}

// Covering returns a test of whether any of the scopes includes a name.
func Covering(scopes []Scope) func(name string) bool {
	return func(name string) bool {
		return slices.ContainsFunc(scopes, func(s Scope) bool { return s.Covers(name) })
	}
}

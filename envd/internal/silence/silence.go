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

	"homeostat/internal/atomicfile"
	"homeostat/internal/checkedjson"
)

const (
	version = 1
	// maxFiles bounds what the daemon reads at each sample.
	maxFiles = 256
	maxBytes = 64 << 10
	// lockGrace is how long a job's file is left alone, so that its writer can lock it.
	lockGrace = time.Minute
)

// Scope is what a silence or a maintenance window does.
type Scope struct {
	// Observables are names or globs. None means the whole host.
	Observables   []string `json:"observables,omitempty"`
	PauseLearning bool     `json:"pause_learning,omitempty"`
}

// Covers reports whether the scope includes a name.
func (s Scope) Covers(name string) bool {
	return len(s.Observables) == 0 || slices.ContainsFunc(s.Observables, func(pattern string) bool {
		matched, _ := path.Match(pattern, name)
		return matched
	})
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

// stored is a silence as it stands in its file.
type stored struct {
	Version int `json:"version"`
	Silence
}

// Folder is where silences are kept.
type Folder string

// In returns the folder within the daemon's state folder.
func In(daemonDir string) Folder { return Folder(filepath.Join(daemonDir, "silences")) }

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
	data, err := checkedjson.Marshal(stored{version, s})
	if err != nil {
		return s, err
	}
	if len(data) > maxBytes {
		return s, fmt.Errorf("a silence may take %d KiB; shorten the reason, or use globs", maxBytes>>10)
	}
	return s, atomicfile.Write(filepath.Join(string(f), s.ID+".json"), data, 0o600)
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
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX); err != nil {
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
		switch s, held, readErr := read(root, name); {
		case errors.Is(readErr, fs.ErrNotExist):
		case readErr != nil:
			err = errors.Join(err, fmt.Errorf("%s: %w; delete it", filepath.Join(string(f), name), readErr))
		case held || s.Incident != "" || now.Before(s.Until):
			active = append(active, s)
		case s.Job == "" || now.Sub(s.Since).Abs() > lockGrace:
			_ = root.Remove(name) // It is tried again at the next sweep.
		}
	}
	slices.SortStableFunc(active, func(a, b Silence) int { return a.Since.Compare(b.Since) })
	return active, err
}

func read(root *os.Root, name string) (s Silence, held bool, err error) {
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return s, false, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxBytes))
	if err != nil {
		return s, false, err
	}
	var saved stored
	if err = checkedjson.Unmarshal(data, &saved); saved.Version > version {
		err = fmt.Errorf("it has format %d, and this envd reads %d", saved.Version, version)
	}
	s = saved.Silence
	s.ID = strings.TrimSuffix(name, ".json")
	return s, s.Job != "" && errors.Is(syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK), err
}

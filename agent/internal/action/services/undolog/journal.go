// Package undolog remembers what a service's files were before a change, until the service is known to
// work with it. It is written ahead of each change, so a run that dies is finished by the next.
package undolog

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/state"
	"homeostat/internal/state/statedir"
	"homeostat/internal/state/statefile"
)

// Log is one service's. A service with nothing under way and nothing refused has no file.
type Log struct {
	fs   safefs.FS
	file state.File[content]
	dry  bool
	content
}

type content struct {
	Service string `json:"service"`
	// Files are in the order in which their paths were first to be changed.
	Files []savedFile `json:"images,omitempty"`
	// RestartPending is true while the process may differ from what is on disk, even if the files are as they were.
	RestartPending bool     `json:"restart_owed,omitempty"`
	Refusal        *Refusal `json:"refusal,omitempty"`
}

// Refusal is a change that was put back.
type Refusal struct {
	// Change is a digest of it.
	Change string    `json:"change"`
	Time   time.Time `json:"time"`
	Reason string    `json:"reason"`
	// Recovered is true if the service passed its check on the old files.
	Recovered bool `json:"recovered"`
}

// Open reads a service's undo log. If dry, nothing is ever written. With an error that matches
// statefile.ErrDamaged the Log is usable, with a restart pending, since what was under way is unknown.
func Open(dirs statedir.Dirs, files safefs.FS, service string, dry bool) (*Log, error) {
	sum := sha256.Sum256([]byte(service))
	j := &Log{fs: files, dry: dry, file: state.File[content]{
		Dirs: dirs, Name: "service-" + hex.EncodeToString(sum[:8]) + ".json", Version: 1, MaxBytes: 2 * maxBytes,
	}}
	stored, err := j.file.Read()
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	j.content = stored
	j.Service, j.RestartPending = service, j.RestartPending || errors.Is(err, statefile.ErrDamaged)
	return j, err
}

// RequireRestart records that the service must be restarted.
func (j *Log) RequireRestart() error {
	if j.RestartPending {
		return nil
	}
	j.RestartPending = true
	return j.save()
}

// Accept ends a change that worked.
func (j *Log) Accept() error {
	j.Refusal = nil
	if err := j.Forget(); err != nil || j.dry {
		return err
	}
	return os.RemoveAll(j.RefusedFolder())
}

// Refuse ends a change that was put back.
func (j *Log) Refuse(r Refusal) error {
	j.Refusal = &r
	return j.Forget()
}

// Forget ends a change that left nothing to do.
func (j *Log) Forget() error {
	j.Files, j.RestartPending = nil, false
	return j.save()
}

// RefusedFolder holds the files that were last taken out of service.
func (j *Log) RefusedFolder() string {
	path := j.file.Path()
	return path[:len(path)-len(filepath.Ext(path))] + ".refused"
}

func (j *Log) save() error {
	if j.dry {
		return nil
	}
	if len(j.Files) > 0 || j.RestartPending || j.Refusal != nil {
		if err := j.file.Write(j.content); err != nil {
			return fmt.Errorf("cannot keep the undo log of %s: %w", j.Service, err)
		}
		return nil
	}
	if err := os.Remove(j.file.Path()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Package undolog remembers what a service's files were before a change, until the service is known to
// work with it. It is written ahead of each change, so a run that dies is finished by the next.
package undolog

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/state"
	"homeostat/agent/internal/state/backup"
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

// Changed reports whether any file differs from what it was.
func (j *Log) Changed() bool {
	return slices.ContainsFunc(j.Files, func(m savedFile) bool {
		changes, err := m.restore(j.fs, "")
		return !m.Backup && (len(changes) > 0 || err != nil)
	})
}

// Undo submits the plans that put each path back, the latest first, and reports whether all worked.
// What a plain file holds now is kept in RefusedFolder, since someone may have edited it meanwhile.
func (j *Log) Undo(submit func(plan.Step) plan.Result) bool {
	whole := true
	for _, m := range slices.Backward(j.Files) {
		if m.inUse(j.fs) {
			continue
		}
		putBack := func(keepAt string) bool {
			changes, err := m.restore(j.fs, keepAt)
			return len(changes) == 0 && err == nil || submit(plan.Step{Object: string(m.Path), Changes: changes, Err: err, Restores: true}).Applied
		}
		// The service comes first if there is no room for the copy.
		kept := !m.Backup && putBack(plan.BackupPath(j.RefusedFolder(), string(m.Path)))
		whole = (kept || putBack("") || m.Backup) && whole
	}
	return whole
}

// inUse is true for a new folder that holds something which no part put there, such as the service's data.
func (m savedFile) inUse(files safefs.FS) bool {
	now, err := files.Lstat(string(m.Path))
	if err != nil || now.Type != safefs.Folder || m.Type != safefs.Missing.String() {
		return false
	}
	return errors.Is(now.Each(func(safefs.Entry, error) error { return syscall.ENOTEMPTY }), syscall.ENOTEMPTY)
}

// restore plans the way from what is there now to the saved file. keepAt may be empty.
func (m savedFile) restore(files safefs.FS, keepAt string) ([]plan.Change, error) {
	now, err := files.Lstat(string(m.Path))
	wasMissing := m.Type == safefs.Missing.String()
	switch {
	case wasMissing && errors.Is(err, syscall.ENOTDIR):
		return nil, nil
	case err != nil:
		return nil, err
	case wasMissing && (!now.Exists() || now.Path != string(m.Path)):
		return nil, nil
	case now.Path != string(m.Path):
		return nil, fmt.Errorf("%s cannot be put back, since it now leads to %s", m.Path, now.Path)
	case m.AccessOnly && now.Type.String() != m.Type:
		return nil, nil
	}
	access := plan.Access{Mode: m.Mode, UID: m.UID, GID: m.GID}
	if same, err := m.sameContent(now); err != nil || same && plan.AccessOf(now) == access {
		return nil, err
	} else if same && (m.AccessOnly || now.Type != safefs.Plain) { // A file may be a hard link to another by now.
		return []plan.Change{plan.SetAccess{File: now, To: access}}, nil
	}
	var changes []plan.Change
	var refused plan.Backup
	if keepAt != "" {
		refused = plan.Backup{Reason: backup.Replaced, Path: keepAt}
	}
	if now.Exists() && (wasMissing || now.Type == safefs.Folder || m.Type == safefs.Folder.String()) {
		changes, now = []plan.Change{discard(now, keepAt)}, now.Gone()
	}
	switch m.Type {
	case safefs.Folder.String():
		changes = append(changes, plan.Mkdir{File: now, Access: access})
	case safefs.Link.String():
		changes = append(changes, plan.Symlink{File: now, Target: string(m.Content), Backup: refused})
	case safefs.Plain.String():
		changes = append(changes, plan.Write{
			File: now, Content: plan.Bytes(m.Content), Access: access, Atime: m.Mtime, Mtime: m.Mtime, Backup: refused, InPlace: m.InPlace,
			Xattrs: m.Xattrs, Restores: true,
		})
	}
	return changes, nil
}

func discard(e safefs.Entry, keepAt string) plan.Change {
	if e.Type == safefs.Plain && keepAt != "" {
		return plan.Rename{File: e, To: keepAt}
	}
	return plan.Remove{File: e}
}

func (m savedFile) sameContent(now safefs.Entry) (bool, error) {
	switch {
	case now.Type.String() != m.Type:
		return false, nil
	case m.AccessOnly || now.Type == safefs.Folder:
		return true, nil
	case now.Type == safefs.Link:
		target, err := now.ReadLink()
		return target == string(m.Content), err
	}
	data, err := now.Read(int64(len(m.Content)))
	if errors.Is(err, safefs.ErrTooLarge) {
		return false, nil
	}
	return bytes.Equal(data, m.Content), err
}

package undolog

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"syscall"

	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/state/backup"
)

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

package plan

import (
	"path/filepath"
	"strings"

	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/state/backup"
)

// Backup says where to keep a copy of the plain file that a change replaces. The agent's repository keeps a
// link too. The zero value keeps nothing. Only the agent's user can read the copy, and if it cannot be made
// the change fails.
type Backup struct {
	Reason backup.Reason
	// Path is empty for the agent's repository.
	Path string
}

// BackupPath names the backup of a file in a flat folder: the whole path, with "_" for "/".
func BackupPath(folder, path string) string {
	return filepath.Join(folder, strings.ReplaceAll(path, "/", "_"))
}

// SetAside moves an object of any type out of use, even to another file system. It replaces nothing, and
// other users cannot read the object afterwards.
type SetAside struct {
	onFile
	File safefs.Entry
	To   Backup
}

// Describe implements Change.
func (c SetAside) Describe() string {
	if c.To.Path == "" {
		return "move the " + c.File.Type.String() + " to the agent's backups"
	}
	return "rename " + c.File.Name() + " to " + c.To.Path
}

// BackupOf returns what a change keeps, and where. The Backup is zero if it keeps nothing.
func BackupOf(change Change) (old safefs.Entry, to Backup) {
	switch c := change.(type) {
	case Write:
		return c.File, c.Backup
	case Symlink:
		return c.File, c.Backup
	case HardLink:
		return c.File, c.Backup
	case SetAside:
		return c.File, c.To
	}
	return old, to
}

package plan

import (
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/state/backup"
)

// Each change names its object by the Entry that was observed. Applying it follows no link, and fails if
// another object has taken the name since. A change that makes an object also makes missing folders
// above it, with mode 0755, unless it says otherwise.

// Keep is the user or group that leaves the one that an object has or would be given.
const Keep = -1

// Access is an object's permissions and owners.
type Access struct {
	// Mode is in Unix's own numbering, up to 07777.
	Mode uint32
	// UID and GID may be Keep.
	UID, GID int
}

// AccessOf is the access that an object has.
func AccessOf(e safefs.Entry) Access { return Access{Mode: e.Mode, UID: e.UID, GID: e.GID} }

// SetAccess gives an object the owners and then the mode. A link has owners only.
type SetAccess struct {
	onFile
	File safefs.Entry
	To   Access
}

// Describe implements Change.
func (c SetAccess) Describe() string {
	text := ""
	if c.To.UID != Keep && c.To.UID != c.File.UID {
		text += fmt.Sprintf(", owner %d to %d", c.File.UID, c.To.UID)
	}
	if c.To.GID != Keep && c.To.GID != c.File.GID {
		text += fmt.Sprintf(", group %d to %d", c.File.GID, c.To.GID)
	}
	if c.To.Mode != c.File.Mode || text == "" {
		text += fmt.Sprintf(", mode %04o to %04o", c.File.Mode, c.To.Mode)
	}
	return text[len(", "):]
}

// Mkdir makes a folder where File is missing.
type Mkdir struct {
	onFile
	File   safefs.Entry
	Access Access
}

// Describe implements Change.
func (c Mkdir) Describe() string { return fmt.Sprintf("create folder with mode %04o", c.Access.Mode) }

// Symlink makes File a symbolic link. It atomically replaces anything but a folder.
type Symlink struct {
	onFile
	File   safefs.Entry
	Target string
	Backup Backup
}

// Describe implements Change.
func (c Symlink) Describe() string { return "link to " + c.Target }

// HardLink makes File another name of Target. It atomically replaces anything but a folder.
type HardLink struct {
	onFile
	File, Target safefs.Entry
	Backup       Backup
}

// Describe implements Change.
func (c HardLink) Describe() string { return "hard link to " + c.Target.Path }

// Remove deletes one name. A folder must be empty.
type Remove struct {
	onFile
	File safefs.Entry
}

// Describe implements Change.
func (c Remove) Describe() string { return "remove " + c.File.Type.String() }

// Rename moves File to a path, replacing anything there but a folder. A plain file may cross file systems.
// Missing folders are made with mode 0700, as they are for a backup.
type Rename struct {
	onFile
	File safefs.Entry
	To   string
	// Backup is for what is replaced.
	Backup Backup
}

// Describe implements Change.
func (c Rename) Describe() string { return "rename " + c.File.Name() + " to " + c.To }

// Touch sets the times of an object that exists. A zero time stands for now.
type Touch struct {
	onFile
	File         safefs.Entry
	Atime, Mtime time.Time
}

// Describe implements Change.
func (Touch) Describe() string { return "set the times" }

// Truncate empties a plain file in place, so that a program that has it open goes on writing to it.
type Truncate struct {
	onFile
	File safefs.Entry
	// CopyTo, unless empty, is the path of a new file that takes the content. Lines that are appended
	// meanwhile end up in one of the two.
	CopyTo string
}

// Describe implements Change.
func (c Truncate) Describe() string {
	if c.CopyTo != "" {
		return "copy to " + c.CopyTo + " and empty"
	}
	return "empty the file"
}

// Compress replaces a plain file with NAME.gz, which must not exist, keeping access and times.
type Compress struct {
	onFile
	File safefs.Entry
}

// Describe implements Change.
func (c Compress) Describe() string { return "compress to " + c.File.Name() + ".gz" }

// RecordChecksums updates what a tripwire remembers.
type RecordChecksums struct {
	onFile
	// Subject is the rule's path.
	Subject string
	// Sums maps paths to digests. An empty one forgets its path.
	Sums map[string]string
}

// Describe implements Change.
func (c RecordChecksums) Describe() string {
	if len(c.Sums) == 1 {
		return "record 1 checksum"
	}
	return fmt.Sprintf("record %d checksums", len(c.Sums))
}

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

// maxDescribed bounds the steps that a Swap names, and shows the diffs of.
const maxDescribed = 20

// Swap makes all of its steps' changes to a folder, or none. It makes them in a staged copy of the folder,
// which takes the folder's place once Check has accepted it.
type Swap struct {
	onFile
	Folder safefs.Entry
	// Steps hold the changes that a copy makes, each to the Folder or to something in it.
	Steps []Step
	// Check is given the staging folder's path. It changes nothing.
	Check func(staged string) error
}

// Describe implements Change.
func (c Swap) Describe() string {
	var names []string
	for _, step := range c.Steps[:min(len(c.Steps), maxDescribed)] {
		name := strings.TrimPrefix(step.Object, c.Folder.Path+"/")
		if _, removes := step.Changes[0].(Remove); removes {
			name = "no more " + name
		}
		names = append(names, name)
	}
	if more := len(c.Steps) - len(names); more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return "check and install a new policy (" + strings.Join(names, ", ") + ")"
}

// Diff implements Differ.
func (c Swap) Diff() (text string, private bool) {
	for _, step := range c.Steps[:min(len(c.Steps), maxDescribed)] {
		for _, change := range step.Changes {
			if differ, ok := change.(Differ); ok {
				diff, secret := differ.Diff()
				text, private = text+diff, private || secret
			}
		}
	}
	return text, private
}

// Reversible returns the object of a change that envagent undo may be able to reverse, as it was before.
func Reversible(change Change) (was safefs.Entry, ok bool) {
	switch c := change.(type) {
	case SetAccess:
		return c.File, true
	case Mkdir:
		return c.File, true
	}
	was, _ = BackupOf(change)
	return was, was.Path != ""
}

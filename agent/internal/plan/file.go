package plan

import (
	"fmt"
	"time"

	"homeostat/agent/internal/host/safefs"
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

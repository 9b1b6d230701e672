// Package safefs looks at files through directory handles, and never follows a link that another user
// could have planted. It only reads: package apply writes, through the same handles.
//
// A path is resolved once, into an Entry. Whatever is done with the Entry later follows no link at
// all, and fails with ErrChanged if another object has taken its place.
package safefs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// maxLinks is how many links one path may lead through, as in Linux.
const maxLinks = 40

var (
	// ErrUntrusted is for a symbolic or hard link that another user could have planted.
	ErrUntrusted = errors.New("another user could have planted it")
	// ErrChanged is for an object that was replaced or altered after it was looked at.
	ErrChanged = errors.New("it changed while the agent was working on it")
)

// FS is the host's files.
type FS struct {
	// Root is the folder that stands for "/". It is empty for the real one.
	Root string
}

// Lstat describes what is at an absolute path, following trusted links in all but its last name.
// If nothing is there, or a folder on the way is missing, the Entry's Type is Missing and there is no error.
func (f FS) Lstat(path string) (Entry, error) { return f.resolve(path, false) }

// Stat is Lstat, but follows a trusted link in the last name too. The Entry is that of the target.
func (f FS) Stat(path string) (Entry, error) { return f.resolve(path, true) }

func (f FS) resolve(path string, followLast bool) (Entry, error) {
	if !filepath.IsAbs(path) {
		return Entry{}, fmt.Errorf("%q is not an absolute path", path)
	}
	if path == filepath.Clean(path) {
		if e, err := f.look(path); err == nil && (e.Type != Link || !followLast) {
			return e, nil
		}
	}
	e, err := f.follow(path, followLast)
	if asked := filepath.Clean(path); err == nil && asked != e.Path {
		e.Alias = asked
	}
	return e, err
}

// look describes a clean path that leads through no link.
func (f FS) look(path string) (Entry, error) {
	dir, err := f.openDir(filepath.Dir(path))
	if err != nil {
		return Entry{}, err
	}
	defer dir.Close()
	return dir.Lstat(filepath.Base(path))
}

// follow resolves a path name by name. at never holds a link, so ".." is its textual parent.
func (f FS) follow(path string, followLast bool) (Entry, error) {
	at, names, links := "/", strings.Split(strings.TrimRight(path, "/"), "/"), 0
	for len(names) > 0 {
		next := filepath.Join(at, names[0])
		names = names[1:]
		if next == at {
			continue
		}
		e, err := f.look(next)
		switch {
		case err != nil:
			return Entry{}, err
		case e.Type == Link && (followLast || len(names) > 0):
			if links++; links > maxLinks {
				return Entry{}, &fs.PathError{Op: "follow", Path: path, Err: unix.ELOOP}
			}
			target, err := e.trustedTarget()
			if err != nil {
				return Entry{}, err
			}
			if filepath.IsAbs(target) {
				at = "/"
			}
			names = append(strings.Split(strings.TrimRight(target, "/"), "/"), names...)
		case len(names) == 0:
			return e, nil
		case e.Type == Missing:
			return f.missingBelow(next, names)
		case e.Type != Folder:
			return Entry{}, &fs.PathError{Op: "enter", Path: next, Err: unix.ENOTDIR}
		default:
			at = next
		}
	}
	return f.look(at)
}

func (f FS) missingBelow(missing string, names []string) (Entry, error) {
	path := filepath.Join(missing, filepath.Join(names...))
	if !strings.HasPrefix(path+"/", missing+"/") {
		return Entry{}, &fs.PathError{Op: "enter", Path: missing, Err: unix.ENOENT}
	}
	return Entry{FS: f, Path: path}, nil
}

// Within reports whether path is the folder or lies below it. Both are clean.
func Within(path, folder string) bool {
	return strings.HasPrefix(path+"/", strings.TrimSuffix(folder, "/")+"/")
}

// Resolved follows the links in as much of a path as exists, whoever made them. It is for naming a file, not for opening it.
func Resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	if dir := filepath.Dir(path); dir != path {
		return filepath.Join(Resolved(dir), filepath.Base(path))
	}
	return path
}

// Holder says who may put names into a folder.
type Holder struct {
	ID
	Mode     uint32
	UID, GID int
}

func trustedUser(uid int) bool { return uid == 0 || uid == os.Geteuid() }

// shared is true if others than the owner and root may write. An ACL that lets a user write shows as the
// group's permission.
func (h Holder) shared() bool {
	return h.Mode&0o002 != 0 || h.Mode&0o020 != 0 && h.GID != 0 && h.GID != os.Getegid()
}

// trustedTarget reads a link that is safe to follow. Owning the link is not enough: whoever may write
// in its folder can rename another of root's links into its place, unless the folder is sticky.
func (e Entry) trustedTarget() (string, error) {
	var reason string
	switch {
	case !trustedUser(e.UID):
		reason = fmt.Sprintf("it belongs to user %d", e.UID)
	case !trustedUser(e.Parent.UID):
		reason = fmt.Sprintf("its folder belongs to user %d", e.Parent.UID)
	case e.Parent.shared() && (e.Parent.Mode&unix.S_ISVTX == 0 || e.Links > 1):
		reason = "others may write in its folder"
	default:
		return e.ReadLink()
	}
	return "", fmt.Errorf("the link %s is not followed: %w (%s); name its target in the policy instead", e.Path, ErrUntrusted, reason)
}

// CheckHardLinks refuses an object with several names, if this name could have been made by someone who
// does not own the object. Reading or altering it would reach a file elsewhere. Removing the name is safe.
func (e Entry) CheckHardLinks() error {
	if e.Links < 2 || e.Type == Folder || !e.Parent.shared() && (e.Parent.UID == e.UID || trustedUser(e.Parent.UID)) {
		return nil
	}
	return fmt.Errorf("%s is a hard link to a file with %d names, and %w; remove it, or exclude it from the rule",
		e.Path, e.Links, ErrUntrusted)
}

package apply

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/plan"
	"homeostat/internal/state/filelock"
	"homeostat/internal/state/statedir"
	"homeostat/internal/state/statefile"
)

// copyChunk is how much is copied between two looks at the context.
const copyChunk = 16 << 20

// draft is a new file, private to the agent, that is to take the place of another.
type draft struct {
	*os.File
	dir *safefs.Dir
	// name is empty while the file has none. newName gives it one.
	name    string
	newName func() string
}

func (a *Applier) newDraft(dir *safefs.Dir, path string) (*draft, error) {
	d := &draft{dir: dir, newName: func() string { return a.draftName(path) }}
	fd, err := openUnnamed(dir)
	if err != nil {
		d.name = d.newName()
		if fd, err = unix.Openat(dir.FD, d.name, unix.O_RDWR|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600); err != nil {
			return nil, fmt.Errorf("make a new file beside %s: %w", path, err)
		}
	}
	d.File = os.NewFile(uintptr(fd), path)
	return d, nil
}

// discard does no harm after the draft has taken its place.
func (d *draft) discard() {
	_ = d.Close()
	if d.name != "" {
		_ = unix.Unlinkat(d.dir.FD, d.name, 0)
	}
}

func (d *draft) fill(ctx context.Context, content plan.Content) error {
	source, err := content.Open()
	if err != nil {
		return err
	}
	return errors.Join(copyAll(ctx, d.File, source), source.Close())
}

func copyAll(ctx context.Context, to io.Writer, from io.Reader) error {
	for ctx.Err() == nil {
		if _, err := io.CopyN(to, from, copyChunk); err == io.EOF { //nolint:errorlint // Only CopyN's own EOF is the end.
			return nil
		} else if err != nil {
			return err
		}
	}
	return ctx.Err()
}

// setAttributes sets owners, extended attributes and mode, in that order: chown clears capabilities and the
// set-ID bits, and an ACL sets the mode.
func (d *draft) setAttributes(access plan.Access, xattrs map[string][]byte) error {
	fd := int(d.Fd())
	has, err := safefs.Fstat(fd)
	if err != nil {
		return err
	}
	if uid, gid := differing(access.UID, has.UID), differing(access.GID, has.GID); uid != plan.Keep || gid != plan.Keep {
		if err := d.Chown(uid, gid); err != nil {
			return err
		}
	}
	if err := setXattrs(fd, xattrs); err != nil {
		return fmt.Errorf("%s: %w", d.Name(), err)
	}
	return os.NewSyscallError("chmod", unix.Fchmod(fd, access.Mode))
}

// sync sets the times, unless they are nil, and waits for the disk.
func (d *draft) sync(times []unix.Timespec) error {
	if times != nil {
		if err := (pinned{dir: d.dir, name: d.name, fd: int(d.Fd())}).setTimes(times); err != nil {
			// A system that sets times only by name needs one first.
			if err := d.giveName(); err != nil {
				return err
			}
			if err := unix.UtimesNanoAt(d.dir.FD, d.name, times, unix.AT_SYMLINK_NOFOLLOW); err != nil {
				return os.NewSyscallError("set the times", err)
			}
		}
	}
	return d.Sync()
}

func (d *draft) giveName() error {
	if d.name != "" {
		return nil
	}
	name := d.newName()
	if err := linkUnnamed(int(d.Fd()), d.dir, name); err != nil {
		return fmt.Errorf("name the new %s: %w", d.Name(), err)
	}
	d.name = name
	return nil
}

// replace puts the draft in the entry's place, unless that was replaced or written to meanwhile.
func (d *draft) replace(e safefs.Entry) error {
	if err := unwritten(d.dir, e); err != nil {
		return err
	}
	if err := d.giveName(); err != nil {
		return err
	}
	if err := unix.Renameat(d.dir.FD, d.name, d.dir.FD, e.Name()); err != nil {
		return failed("replace", e, err)
	}
	d.name = ""
	return syncFolder(d.dir)
}

func unwritten(dir *safefs.Dir, e safefs.Entry) error {
	now, err := dir.Recheck(e)
	if err == nil && e.Type == safefs.Plain && (now.Size != e.Size || !now.Mtime.Equal(e.Mtime)) {
		return failed("leave", e, safefs.ErrChanged)
	}
	return err
}

const (
	draftPrefix     = ".envagent-"
	draftListPrefix = "drafts-"
)

// draftList names the folders in which a run has given a draft a name. The run holds a lock on the list, so one
// that is not locked is that of a run that was killed, and may have left a draft behind.
type draftList struct {
	// token is in the name of the list, and of each draft.
	token   string
	folders map[string]bool
	// file is nil if the list could not be made, as on a full disk. Repairs do not wait for it.
	file *os.File
}

// draftName returns a free name for a draft beside a path.
func (a *Applier) draftName(path string) string {
	if a.drafts == nil {
		a.drafts = newDraftList(a.Dirs)
	}
	l := a.drafts
	if folder := filepath.Dir(path); l.file != nil && !l.folders[folder] {
		_, err := l.file.WriteString(folder + "\x00")
		l.folders[folder] = err == nil
	}
	// The last part keeps other users from taking the next name first.
	return fmt.Sprintf("%s%s-%.8s", draftPrefix, l.token, rand.Text())
}

func newDraftList(dirs statedir.Dirs) *draftList {
	l := &draftList{token: rand.Text()[:12], folders: map[string]bool{}}
	if dirs.Agent == "" || dirs.MakeForAgent() != nil {
		return l
	}
	file, err := statefile.Open(filepath.Join(dirs.Agent, draftListPrefix+l.token), os.O_WRONLY|os.O_CREATE|os.O_EXCL)
	if err == nil {
		l.file = file
		_ = filelock.Wait(file) // The state folder has locks, or no rule would run.
	}
	return l
}

func (l *draftList) close() {
	if l != nil && l.file != nil {
		_ = os.Remove(l.file.Name()) // The next run tries again.
		_ = l.file.Close()
	}
}

// RemoveStaleDrafts deletes the drafts that killed runs have left beside their files.
func (a *Applier) RemoveStaleDrafts() {
	names, _ := os.ReadDir(a.Dirs.Agent) // There is no folder before the first run.
	for _, name := range names {
		if token, ok := strings.CutPrefix(name.Name(), draftListPrefix); ok {
			a.removeDraftsOf(token)
		}
	}
}

func (a *Applier) removeDraftsOf(token string) {
	list, err := statefile.Open(filepath.Join(a.Dirs.Agent, draftListPrefix+token), os.O_RDONLY)
	if err != nil {
		return
	}
	defer list.Close()
	if filelock.Try(list) != nil {
		return
	}
	folders, _ := io.ReadAll(list) // What can be read is used.
	for path := range strings.SplitSeq(string(folders), "\x00") {
		if folder, err := a.FS.Lstat(path); err == nil && folder.Type == safefs.Folder {
			_ = folder.Each(func(e safefs.Entry, err error) error {
				if err == nil && strings.HasPrefix(e.Name(), draftPrefix+token+"-") {
					_ = removeTree(e) // One that cannot be removed now will not be later.
				}
				return nil
			})
		}
	}
	_ = os.Remove(list.Name())
}

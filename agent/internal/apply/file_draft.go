package apply

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/plan"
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

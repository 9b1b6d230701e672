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

func (a *Applier) write(ctx context.Context, c plan.Write) error {
	if c.File.Type == safefs.Folder {
		return failed("replace", c.File, unix.EISDIR)
	}
	dir, err := a.enterToCreate(ctx, c.File, publicFolder)
	if err != nil {
		return err
	}
	defer dir.Close()
	if c, err = inherit(c); err != nil {
		return err
	}
	d, err := a.prepare(ctx, dir, c)
	if err != nil {
		return err
	}
	defer d.discard()
	if c.File.Type != safefs.Plain && c.Xattrs == nil {
		if err := a.label(ctx, pinned{fd: int(d.Fd())}, c.File.Path, safefs.Plain); err != nil {
			return err
		}
	}
	if err := a.validate(ctx, d, c); err != nil {
		return err
	}
	if err := a.backUp(ctx, c.File, c.Backup); err != nil {
		return err
	}
	if err = d.replace(c.File); !errors.Is(err, unix.EBUSY) {
		return err
	}
	if !c.InPlace {
		return fmt.Errorf("%w: a mount point cannot be replaced atomically, and was left as it is; "+
			"set WriteInPlace = ( true ) in control to overwrite it", err)
	}
	return overwrite(ctx, d, c)
}

// inherit fills in what a new file takes over from the plain file that it replaces.
func inherit(c plan.Write) (_ plan.Write, err error) {
	if c.File.Type != safefs.Plain {
		return c, nil
	}
	if c.Access.UID == plan.Keep {
		c.Access.UID = c.File.UID
	}
	if c.Access.GID == plan.Keep {
		c.Access.GID = c.File.GID
	}
	if err = c.File.CheckHardLinks(); err == nil && c.Xattrs == nil {
		c.Xattrs, err = c.File.Xattrs()
	}
	return c, err
}

// prepare makes the whole new file.
func (a *Applier) prepare(ctx context.Context, dir *safefs.Dir, c plan.Write) (*draft, error) {
	d, err := a.newDraft(dir, c.File.Path)
	if err != nil {
		return nil, err
	}
	var times []unix.Timespec
	if !c.Mtime.IsZero() {
		times = timespecs(c.Atime, c.Mtime)
	}
	if err = d.fill(ctx, c.Content); err == nil {
		if err = d.setAttributes(c.Access, c.Xattrs); err == nil {
			err = d.sync(times)
		}
	}
	if err != nil {
		d.discard()
		return nil, err
	}
	return d, nil
}

// overwrite copies a finished draft into the old file. Once begun, it is not interrupted.
func overwrite(ctx context.Context, d *draft, c plan.Write) error {
	file, err := openToWrite(d.dir, c.File, unix.O_WRONLY)
	if err != nil {
		return err
	}
	defer file.Close()
	size, err := d.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	if err := copyAll(context.WithoutCancel(ctx), file, io.NewSectionReader(d, 0, size)); err != nil {
		return err
	}
	if err := errors.Join(file.Truncate(size), file.Sync()); err != nil {
		return err
	}
	if err := setAccess(plan.SetAccess{File: c.File, To: c.Access}); err != nil || c.Mtime.IsZero() {
		return err
	}
	return touch(plan.Touch{File: c.File, Atime: c.Atime, Mtime: c.Mtime})
}

func openToWrite(dir *safefs.Dir, e safefs.Entry, flags int) (*os.File, error) {
	if e.Type != safefs.Plain {
		return nil, fmt.Errorf("%s is a %s, not a plain file", e.Path, e.Type)
	}
	if err := e.CheckHardLinks(); err != nil {
		return nil, err
	}
	fd, err := dir.Open(e, flags)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), e.Path), nil
}

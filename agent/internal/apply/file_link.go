package apply

import (
	"context"
	"errors"

	"golang.org/x/sys/unix"

	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/safefs"
)

func symlink(ctx context.Context, c plan.Symlink) error {
	return link(ctx, c.File, c.Backup, func(dir *safefs.Dir, name string) error {
		return unix.Symlinkat(c.Target, dir.FD, name)
	})
}

func hardLink(ctx context.Context, c plan.HardLink) error {
	if err := c.Target.CheckHardLinks(); err != nil {
		return err
	}
	from, err := enter(c.Target)
	if err != nil {
		return err
	}
	defer from.Close()
	return link(ctx, c.File, c.Backup, func(dir *safefs.Dir, name string) error {
		if err := unix.Linkat(from.FD, c.Target.Name(), dir.FD, name, 0); err != nil {
			return err
		}
		if made, err := dir.Lstat(name); err != nil || made.ID != c.Target.ID {
			return errors.Join(safefs.ErrChanged, unix.Unlinkat(dir.FD, name, 0))
		}
		return nil
	})
}

// link has create make a name, and puts that in the entry's place.
func link(ctx context.Context, e safefs.Entry, backup string, create func(dir *safefs.Dir, name string) error) error {
	dir, err := enterToCreate(e, publicFolder)
	if err != nil {
		return err
	}
	defer dir.Close()
	if !e.Exists() {
		return failed("link", e, create(dir, e.Name()))
	}
	if err := backUp(ctx, e, backup); err != nil {
		return err
	}
	name, err := nameInPassing(dir, e.Name(), func(name string) error { return create(dir, name) })
	if err != nil {
		return failed("link", e, err)
	}
	// The name stays if the rename fails, and also if both names are one file already.
	defer func() { _ = unix.Unlinkat(dir.FD, name, 0) }()
	if err := unwritten(dir, e); err != nil {
		return err
	}
	if err := unix.Renameat(dir.FD, name, dir.FD, e.Name()); err != nil {
		return failed("replace", e, err)
	}
	return syncFolder(dir)
}

func rename(ctx context.Context, c plan.Rename) error {
	from, err := enter(c.File)
	if err != nil {
		return err
	}
	defer from.Close()
	target, err := c.File.FS.Lstat(c.To)
	switch {
	case err != nil || target.Path == c.File.Path:
		return err
	case target.Type == safefs.Folder:
		return failed("replace", target, unix.EISDIR)
	case target.ID == c.File.ID: // rename would leave both names.
		return remove(c.File)
	}
	to, err := enterToCreate(target, privateFolder)
	if err != nil {
		return err
	}
	defer to.Close()
	err = unix.Renameat(from.FD, c.File.Name(), to.FD, target.Name())
	if errors.Is(err, unix.EXDEV) && c.File.Type == safefs.Plain {
		if err := duplicate(ctx, c.File, target, c.File, c.File.Mode); err != nil {
			return err
		}
		return removeCopied(c.File)
	} else if err != nil {
		return failed("rename", c.File, err)
	}
	return syncFolder(to)
}

package apply

import (
	"cmp"
	"context"
	"errors"

	"golang.org/x/sys/unix"

	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/plan"
)

func (a *Applier) symlink(ctx context.Context, c plan.Symlink) error {
	return a.link(ctx, c.File, c.Backup, func(dir *safefs.Dir, name string) error {
		if err := unix.Symlinkat(c.Target, dir.FD, name); err != nil {
			return err
		}
		made, err := dir.Lstat(name)
		if err != nil || made.Type != safefs.Link {
			return cmp.Or(err, safefs.ErrChanged)
		}
		return a.labelInPlace(ctx, made, c.File.Path)
	})
}

func (a *Applier) hardLink(ctx context.Context, c plan.HardLink) error {
	if err := c.Target.CheckHardLinks(); err != nil {
		return err
	}
	from, err := enter(c.Target)
	if err != nil {
		return err
	}
	defer from.Close()
	return a.link(ctx, c.File, c.Backup, func(dir *safefs.Dir, name string) error {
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
func (a *Applier) link(ctx context.Context, e safefs.Entry, backup plan.Backup, create func(dir *safefs.Dir, name string) error) error {
	dir, err := a.enterToCreate(ctx, e, publicFolder)
	if err != nil {
		return err
	}
	defer dir.Close()
	if !e.Exists() {
		return failed("link", e, create(dir, e.Name()))
	}
	if err := a.backUp(ctx, e, backup); err != nil {
		return err
	}
	name := a.draftName(e.Path)
	// The name stays if the rename fails, and also if both names are one file already.
	defer func() { _ = unix.Unlinkat(dir.FD, name, 0) }()
	if err := create(dir, name); err != nil {
		return failed("link", e, err)
	}
	if err := unwritten(dir, e); err != nil {
		return err
	}
	if err := unix.Renameat(dir.FD, name, dir.FD, e.Name()); err != nil {
		return failed("replace", e, err)
	}
	return syncFolder(dir)
}

func (a *Applier) rename(ctx context.Context, c plan.Rename) error {
	target, err := c.File.FS.Lstat(c.To)
	switch {
	case err != nil || target.Path == c.File.Path:
		return err
	case target.Type == safefs.Folder:
		return failed("replace", target, unix.EISDIR)
	case target.ID == c.File.ID: // rename would leave both names.
		return remove(c.File)
	}
	if err := a.backUp(ctx, target, c.Backup); err != nil {
		return err
	}
	if err = a.move(ctx, c.File, target); !errors.Is(err, unix.EXDEV) || c.File.Type != safefs.Plain {
		return err
	}
	if err := a.duplicate(ctx, c.File, target, c.File, plan.AccessOf(c.File)); err != nil {
		return err
	}
	return removeCopied(c.File)
}

// move renames an object within its file system.
func (a *Applier) move(ctx context.Context, e, target safefs.Entry) error {
	from, err := enter(e)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := a.enterToCreate(ctx, target, privateFolder)
	if err != nil {
		return err
	}
	defer to.Close()
	if err := unix.Renameat(from.FD, e.Name(), to.FD, target.Name()); err != nil {
		return failed("rename", e, err)
	}
	return errors.Join(syncFolder(to), syncFolder(from))
}

package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"golang.org/x/sys/unix"

	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/state"
)

func (a *Applier) file(ctx context.Context, change plan.FileChange) error {
	switch c := change.(type) {
	case plan.SetAccess:
		return setAccess(c)
	case plan.Mkdir:
		return a.makeFolder(ctx, c.File, &c.Access, publicFolder)
	case plan.Symlink:
		return a.symlink(ctx, c)
	case plan.HardLink:
		return a.hardLink(ctx, c)
	case plan.Remove:
		return remove(c.File)
	case plan.Rename:
		return a.rename(ctx, c)
	case plan.SetAside:
		return a.setAside(ctx, c)
	case plan.Touch:
		return touch(c)
	case plan.Write:
		return a.write(ctx, c)
	case plan.Swap:
		return a.swap(ctx, c)
	case plan.Truncate:
		return a.truncate(ctx, c)
	case plan.Compress:
		return a.compress(ctx, c.File)
	case plan.RecordChecksums:
		return state.UpdateChecksums(a.Dirs, c.Subject, c.Sums)
	}
	return fmt.Errorf("cannot apply %T", change)
}

// failed is nil if err is.
func failed(verb string, e safefs.Entry, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: verb, Path: e.Path, Err: err}
}

// enter opens the folder of an entry, and makes sure that the name still stands for the same object.
func enter(e safefs.Entry) (*safefs.Dir, error) {
	dir, err := e.OpenParent()
	if err != nil {
		return nil, err
	}
	if _, err := dir.Recheck(e); err != nil {
		dir.Close()
		return nil, err
	}
	return dir, nil
}

// enterToCreate is enter, after making any missing folders with the given mode.
func (a *Applier) enterToCreate(ctx context.Context, e safefs.Entry, parentMode uint32) (*safefs.Dir, error) {
	dir, err := enter(e)
	if !errors.Is(err, fs.ErrNotExist) || e.Parent.ID != (safefs.ID{}) {
		return dir, err
	}
	parent := safefs.Entry{FS: e.FS, Path: filepath.Dir(e.Path)}
	err = a.makeFolder(ctx, parent, nil, parentMode)
	if err != nil && !errors.Is(err, safefs.ErrChanged) { // Another agent may have made it.
		return nil, err
	}
	return enter(e)
}

const (
	publicFolder  = 0o755
	privateFolder = 0o700
)

// makeFolder takes nil for a folder that is only on the way. That gets parentMode, and passes on set-group-ID.
func (a *Applier) makeFolder(ctx context.Context, e safefs.Entry, access *plan.Access, parentMode uint32) error {
	dir, err := a.enterToCreate(ctx, e, parentMode)
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := unix.Mkdirat(dir.FD, e.Name(), privateFolder); errors.Is(err, fs.ErrExist) {
		return failed("create", e, safefs.ErrChanged)
	} else if err != nil {
		return failed("create", e, err)
	}
	made, err := dir.Lstat(e.Name())
	if err != nil {
		return err
	}
	if made.Type != safefs.Folder || made.Mode&0o077 != 0 && made.UID != unix.Geteuid() {
		return failed("create", e, safefs.ErrChanged)
	}
	if access == nil {
		access = &plan.Access{Mode: parentMode | made.Mode&unix.S_ISGID, UID: plan.Keep, GID: plan.Keep}
	}
	return errors.Join(a.labelInPlace(ctx, made, e.Path), setAccess(plan.SetAccess{File: made, To: *access}), syncFolder(dir))
}

func remove(e safefs.Entry) error {
	dir, err := enter(e)
	if err != nil {
		return err
	}
	defer dir.Close()
	flags := 0
	if e.Type == safefs.Folder {
		flags = unix.AT_REMOVEDIR
	}
	return failed("remove", e, unix.Unlinkat(dir.FD, e.Name(), flags))
}

// removeTree removes an object, and all that it holds.
func removeTree(e safefs.Entry) error {
	if e.Type == safefs.Folder {
		err := e.Each(func(child safefs.Entry, err error) error {
			if err != nil {
				return err
			}
			return removeTree(child)
		})
		if err != nil {
			return err
		}
	}
	return remove(e)
}

// syncFolder makes new names last. A folder that cannot be read, or synced, is passed over.
func syncFolder(dir *safefs.Dir) error {
	fd, err := unix.Openat(dir.FD, ".", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err == nil {
		defer unix.Close(fd)
		err = unix.Fsync(fd)
	}
	if err == nil || errors.Is(err, unix.EACCES) || errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return fmt.Errorf("sync the folder: %w", err)
}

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

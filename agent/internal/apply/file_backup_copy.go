package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/plan"
)

// keptCopy copies an object to where it is kept. Within a folder, modes, owners and times stay as they are.
type keptCopy struct {
	*Applier
	// own is true for a copy into the agent's repository, whose own folders keep others out.
	own bool
	// done are the originals that have been copied, each folder after its content.
	done []safefs.Entry
}

// top gives a folder its name only once it is whole.
func (c *keptCopy) top(ctx context.Context, from, to safefs.Entry) error {
	private := plan.Access{Mode: 0o600, UID: plan.Keep, GID: plan.Keep}
	if from.Type != safefs.Folder {
		return c.object(ctx, from, to, private)
	}
	if private.Mode = privateFolder; c.own {
		private = accessOfCopy(from)
	}
	path := filepath.Join(filepath.Dir(to.Path), c.draftName(to.Path))
	partial, err := to.FS.Lstat(path)
	if err == nil {
		err = c.object(ctx, from, partial, private)
	}
	made, lookErr := to.FS.Lstat(path)
	if err = cmp.Or(err, lookErr); err == nil {
		err = c.move(ctx, made, to)
	}
	if err != nil && made.Exists() {
		_ = removeTree(made) // The original is whole, and its error says more.
	}
	return err
}

func (c *keptCopy) object(ctx context.Context, from, to safefs.Entry, access plan.Access) (err error) {
	switch from.Type {
	case safefs.Plain:
		err = c.plain(ctx, from, to, access)
	case safefs.Folder:
		err = c.folder(ctx, from, to, access)
	case safefs.Link:
		err = c.softLink(ctx, from, to, access)
	case safefs.Pipe, safefs.Socket: // These hold nothing.
	default:
		err = fmt.Errorf("%s is a %s, which cannot be moved to another file system", from.Path, from.Type)
	}
	if err == nil {
		c.done = append(c.done, from)
	}
	return cmp.Or(err, ctx.Err())
}

func (c *keptCopy) plain(ctx context.Context, from, to safefs.Entry, access plan.Access) error {
	if c.own {
		if err := c.repository.Admit(to, from.Size); err != nil {
			return err
		}
	}
	return c.duplicate(ctx, from, to, from, access)
}

func (c *keptCopy) softLink(ctx context.Context, from, to safefs.Entry, access plan.Access) error {
	target, err := from.ReadLink()
	if err != nil {
		return err
	}
	dir, err := c.enterToCreate(ctx, to, privateFolder)
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := unix.Symlinkat(target, dir.FD, to.Name()); err != nil {
		return failed("link", to, err)
	}
	return errors.Join(unix.Fchownat(dir.FD, to.Name(), access.UID, access.GID, unix.AT_SYMLINK_NOFOLLOW), syncFolder(dir))
}

func (c *keptCopy) folder(ctx context.Context, from, to safefs.Entry, access plan.Access) error {
	if from.Device != from.Parent.Device {
		return fmt.Errorf("%s is another file system", from.Path)
	}
	if err := c.makeFolder(ctx, to, nil, privateFolder); err != nil {
		return err
	}
	made, err := to.FS.Lstat(to.Path)
	if err != nil {
		return err
	}
	err = from.Each(func(child safefs.Entry, err error) error {
		if err != nil {
			return err
		}
		at, err := made.Lookup(child.Name())
		if err != nil {
			return err
		}
		return c.object(ctx, child, at, accessOfCopy(child))
	})
	if err != nil {
		return err
	}
	if err := copyFolderXattrs(from, made); err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return errors.Join(touch(plan.Touch{File: made, Atime: from.Atime, Mtime: from.Mtime}), setAccess(plan.SetAccess{File: made, To: access}))
}

// accessOfCopy keeps the owners only for root, since nobody else can give a file away.
func accessOfCopy(e safefs.Entry) plan.Access {
	if os.Geteuid() == 0 {
		return plan.AccessOf(e)
	}
	return plan.Access{Mode: e.Mode &^ 0o6000, UID: plan.Keep, GID: plan.Keep}
}

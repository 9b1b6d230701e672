package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/state/backup"
)

// keptItem is an object that a change has kept.
type keptItem struct {
	backup.Item
	old safefs.Entry
	// own is true if it lies in the agent's repository.
	own bool
}

// takeKept returns what the last change kept. If that failed and left a file as it was, the file's backup is
// dropped, so that a change that fails in every run does not push out the older backups.
func (a *Applier) takeKept(failure error) (items []backup.Item) {
	for _, kept := range a.kept {
		if failure != nil && kept.own && kept.old.Type != safefs.Folder && untouched(kept.old) {
			backup.Drop(kept.Item)
		} else {
			items = append(items, kept.Item)
		}
	}
	a.kept = nil
	return items
}

func untouched(e safefs.Entry) bool {
	now, err := e.FS.Lstat(e.Path)
	return err == nil && now.ID == e.ID && now.Size == e.Size && now.Mtime.Equal(e.Mtime) && now.Ctime.Equal(e.Ctime)
}

// backUp keeps a copy of an object that is about to be replaced.
func (a *Applier) backUp(ctx context.Context, e safefs.Entry, b plan.Backup) error {
	if b.Reason == "" || e.Type != safefs.Plain && !b.Reason.Permanent() && (e.Type != safefs.Link || b.Path != "") {
		return nil
	}
	return a.keep(e, b, func(to safefs.Entry) error {
		c := keptCopy{Applier: a, own: b.Path == ""}
		return c.top(ctx, e, to)
	})
}

func (a *Applier) setAside(ctx context.Context, c plan.SetAside) error {
	e, own := c.File, c.To.Path == ""
	if e.Type == safefs.Folder {
		// A rename would take the mounts along. Without a list of them, the copy still stops at another device.
		if mounts, _ := mountinfo.GetMounts(mountinfo.PrefixFilter(e.FS.Root + e.Path)); len(mounts) > 0 {
			return fmt.Errorf("%s is left as it is, since something is mounted on %s", e.Path, mounts[0].Mountpoint)
		}
	}
	copied := keptCopy{Applier: a, own: own}
	err := a.keep(e, c.To, func(to safefs.Entry) error {
		beside := filepath.Dir(to.Path) == filepath.Dir(e.Path)
		// A file with other names cannot be made private, so it is not renamed into a folder that may be public.
		if own || beside || e.Type != safefs.Plain || e.Links == 1 {
			err := a.move(ctx, e, to)
			if err == nil && (!own || e.Type != safefs.Folder) {
				return makePrivate(to, beside)
			} else if !errors.Is(err, unix.EXDEV) {
				return err
			}
		}
		return copied.top(ctx, e, to)
	})
	if err != nil {
		return err
	}
	for _, original := range copied.done {
		if err := removeCopied(original); err != nil {
			return err
		}
	}
	return nil
}

// keep has put bring an object to its place, and notes where that is.
func (a *Applier) keep(e safefs.Entry, b plan.Backup, put func(to safefs.Entry) error) (err error) {
	kept, files := keptItem{Item: backup.ItemOf(e, b.Reason), old: e, own: b.Path == ""}, e.FS
	if kept.own {
		if a.repository == nil {
			a.repository = &backup.Repository{Dirs: a.Dirs, Run: a.Started}
		}
		if kept.Item, err = a.repository.Add(kept.Item); err != nil {
			return notKept(e, err)
		}
		files = safefs.FS{}
	} else {
		kept.At = b.Path
	}
	before, err := files.Lstat(kept.At)
	if err == nil && before.Exists() && b.Reason.Permanent() {
		err = failed("replace", before, safefs.ErrChanged)
	}
	if err == nil {
		err = put(before)
	}
	after, lookErr := files.Lstat(kept.At)
	if lookErr == nil && after.Exists() && after.ID != before.ID {
		a.kept = append(a.kept, kept)
	} else if lookErr == nil && kept.own {
		backup.Drop(kept.Item)
	}
	return notKept(e, err)
}

// notKept is nil if err is.
func notKept(e safefs.Entry, err error) error {
	if err == nil || errors.Is(err, safefs.ErrChanged) || errors.Is(err, safefs.ErrUntrusted) {
		return err
	}
	return fmt.Errorf("cannot keep the old %s: %w; make room for it, or name another place with repository=", e.Path, err)
}

// makePrivate closes a file or folder that has just been renamed to an entry. Away from its old folder it becomes
// the agent's, since that folder may be all that kept its owner out.
func makePrivate(at safefs.Entry, beside bool) error {
	moved, err := at.FS.Lstat(at.Path)
	to := plan.Access{Mode: 0o600, UID: os.Geteuid(), GID: plan.Keep}
	switch {
	case err != nil || to.UID != 0 && to.UID != moved.UID:
		return err
	case moved.Type == safefs.Folder:
		to.Mode = privateFolder
	case moved.Type == safefs.Link || moved.Links > 1: // The file's other names are not this rule's to close.
		return nil
	}
	if beside {
		to.UID = plan.Keep
	}
	return setAccess(plan.SetAccess{File: moved, To: to})
}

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

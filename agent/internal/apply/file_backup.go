package apply

import (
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

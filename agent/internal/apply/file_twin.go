package apply

import (
	"context"
	"os"
	"path/filepath"

	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/plan"
)

// stagingFolder is a second folder with the same content. Its files are hard links, where they can be.
type stagingFolder struct {
	*Applier
	of   safefs.Entry
	path string
	// apart is true if it cannot take the folder's place, as when something is mounted on or in that.
	apart bool
}

// make puts the staging folder beside the folder or, if nothing can be written there, among the agent's state.
func (t *stagingFolder) make(ctx context.Context) error {
	var err error
	for _, home := range []string{filepath.Dir(t.of.Path), t.Dirs.Agent} {
		var at safefs.Entry
		if at, err = t.FS.Lstat(filepath.Join(home, "."+t.of.Name()+".new")); err != nil {
			return err
		}
		t.path = at.Path
		t.discard() // That of a run that was killed.
		if at, err = t.cloneFolder(ctx, t.of, at.Gone()); err == nil {
			return t.fill(ctx, t.of, at)
		}
		t.discard()
		t.apart = true
	}
	return err
}

func (t *stagingFolder) discard() {
	if t.path != "" {
		_ = os.RemoveAll(t.FS.Root + t.path) // The next fetch tries again.
	}
}

func (t *stagingFolder) fill(ctx context.Context, from, to safefs.Entry) error {
	t.apart = t.apart || from.Device != from.Parent.Device
	return from.Each(func(child safefs.Entry, err error) error {
		if err != nil || !child.Exists() {
			return err
		}
		at, err := to.Lookup(child.Name())
		if err != nil {
			return err
		}
		if child.Type != safefs.Folder {
			return t.cloneFile(ctx, child, at)
		}
		if at, err = t.cloneFolder(ctx, child, at); err != nil {
			return err
		}
		return t.fill(ctx, child, at)
	})
}

func (t *stagingFolder) cloneFolder(ctx context.Context, from, at safefs.Entry) (safefs.Entry, error) {
	if err := t.makeFolder(ctx, at, new(plan.AccessOf(from)), publicFolder); err != nil {
		return at, err
	}
	made, err := t.FS.Lstat(at.Path)
	if err != nil {
		return at, err
	}
	return made, copyFolderXattrs(from, made)
}

func (t *stagingFolder) cloneFile(ctx context.Context, from, at safefs.Entry) error {
	if t.hardLink(ctx, plan.HardLink{File: at, Target: from}) == nil {
		return ctx.Err()
	}
	t.apart = true // A file on another mount must not be deleted with the old folder.
	return t.copyOver(ctx, from, at)
}

// unshare gives a file of the staging folder an inode of its own, so that altering it leaves the folder's as it is.
func (t *stagingFolder) unshare(ctx context.Context, e safefs.Entry, root string) (safefs.Entry, error) {
	if root != t.path || e.Type == safefs.Folder {
		return e, nil
	}
	if err := t.copyOver(ctx, e, e); err != nil {
		return e, err
	}
	return t.FS.Lstat(e.Path)
}

func (t *stagingFolder) copyOver(ctx context.Context, from, at safefs.Entry) error {
	switch from.Type {
	case safefs.Plain:
		return t.write(ctx, plan.Write{File: at, Content: from, Access: plan.AccessOf(from), Atime: from.Atime, Mtime: from.Mtime})
	case safefs.Link:
		target, err := from.ReadLink()
		if err != nil {
			return err
		}
		return t.symlink(ctx, plan.Symlink{File: at, Target: target})
	}
	return nil
}

package apply

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/state"
	"homeostat/internal/state/filelock"
)

func (a *Applier) swap(ctx context.Context, c plan.Swap) error {
	lock, err := a.lockSwaps()
	if err != nil {
		return err
	}
	defer lock.Close()
	parent, err := enter(c.Folder)
	if err != nil {
		return err
	}
	defer parent.Close()

	t := &stagingFolder{Applier: a, of: c.Folder}
	a.staging = t
	defer func() { a.staging = nil }()
	defer t.discard() // After an exchange, this is the old folder.
	if err = t.make(ctx); err == nil {
		err = t.alter(ctx, c.Steps, t.path)
	}
	if err == nil {
		err = c.Check(a.FS.Root + t.path)
	}
	inTwin := a.kept
	if a.kept = nil; err == nil {
		err = t.keepOutside(ctx, c.Steps)
	}
	if err != nil {
		return fmt.Errorf("the policy in %s stays as it is: %w", c.Folder.Path, err)
	}
	if _, err := parent.Recheck(c.Folder); err != nil {
		return err
	}
	if !t.apart && exchange(parent, filepath.Base(t.path), c.Folder.Name()) == nil {
		for _, kept := range inTwin {
			kept.Path, kept.At = t.final(kept.Path), t.final(kept.At)
			a.kept = append(a.kept, kept)
		}
		return syncFolder(parent)
	}
	// A mount point cannot be exchanged, nor can anything on some systems. All is at hand and checked, though.
	return t.alter(context.WithoutCancel(ctx), c.Steps, c.Folder.Path)
}

func (a *Applier) lockSwaps() (*os.File, error) {
	lock, err := state.LockFile(a.Dirs, "fetch.lock", filelock.Try)
	if errors.Is(err, filelock.ErrHeld) {
		err = errors.New("another run is fetching the policy")
	}
	return lock, err
}

// alter makes the steps' changes below root: first in the staging folder and then, if need be, in the folder itself.
func (t *stagingFolder) alter(ctx context.Context, steps []plan.Step, root string) error {
	for _, step := range steps {
		for _, change := range step.Changes {
			at, err := t.counterpart(step.Object, root)
			if err != nil {
				return err
			}
			if err = errors.Join(t.applyAt(ctx, change, at, root), ctx.Err()); err != nil {
				return fmt.Errorf("%s: %w", strings.TrimPrefix(step.Object, t.of.Path+"/"), err)
			}
		}
	}
	return nil
}

func (t *stagingFolder) applyAt(ctx context.Context, change plan.Change, at safefs.Entry, root string) error {
	if aside, ok := change.(plan.SetAside); ok && !t.holds(aside.To) {
		return removeTree(at) // keepOutside makes the copy.
	}
	aimed, err := t.aim(ctx, change, at, root)
	if err != nil {
		return err
	}
	return t.file(ctx, aimed)
}

// keepOutside makes the backups that lie outside the folder. They wait until the staging folder is accepted, or a policy
// that is refused in every run would push out the older ones.
func (t *stagingFolder) keepOutside(ctx context.Context, steps []plan.Step) error {
	for _, step := range steps {
		for _, change := range step.Changes {
			if old, to := plan.BackupOf(change); !t.holds(to) {
				if err := t.backUp(ctx, old, to); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// holds is true for a backup that lies in the folder.
func (t *stagingFolder) holds(b plan.Backup) bool { return strings.HasPrefix(b.Path, t.of.Path+"/") }

// backupBelow is below for a backup. One outside the folder is left to keepOutside.
func (t *stagingFolder) backupBelow(root string, b plan.Backup) plan.Backup {
	if !t.holds(b) {
		return plan.Backup{}
	}
	return plan.Backup{Reason: b.Reason, Path: t.below(root, b.Path)}
}

// final gives the path that one in the staging folder will have once the staging folder has taken the folder's place.
func (t *stagingFolder) final(path string) string {
	if t == nil {
		return path
	}
	if rest, ok := strings.CutPrefix(path+"/", t.path+"/"); ok {
		return filepath.Join(t.of.Path, rest)
	}
	return path
}

// aim turns a change towards another entry.
func (t *stagingFolder) aim(ctx context.Context, change plan.Change, at safefs.Entry, root string) (_ plan.FileChange, err error) {
	switch c := change.(type) {
	case plan.Write:
		if root != t.path {
			c.Validators = nil
			c.Content, err = t.counterpart(at.Path, t.path)
		}
		c.File, c.Backup = at, t.backupBelow(root, c.Backup)
		return c, err
	case plan.Symlink:
		c.File, c.Backup = at, t.backupBelow(root, c.Backup)
		return c, nil
	case plan.SetAside:
		c.File, c.To = at, t.backupBelow(root, c.To)
		return c, nil
	case plan.Mkdir:
		c.File = at
		return c, nil
	case plan.Remove:
		c.File = at
		return c, nil
	case plan.SetAccess:
		c.File, err = t.unshare(ctx, at, root)
		return c, err
	case plan.Touch:
		c.File, err = t.unshare(ctx, at, root)
		return c, err
	}
	return nil, fmt.Errorf("cannot apply %T to a whole folder", change)
}

// below gives the path that stands under root where another does in the folder. Paths outside it stay.
func (t *stagingFolder) below(root, path string) string {
	if rest, ok := strings.CutPrefix(path+"/", t.of.Path+"/"); ok {
		return filepath.Join(root, rest)
	}
	return path
}

// counterpart describes what is at such a path, which must lead through no link.
func (t *stagingFolder) counterpart(path, root string) (safefs.Entry, error) {
	path = t.below(root, path)
	e, err := t.FS.Lstat(path)
	if err == nil && e.Path != path {
		err = fmt.Errorf("%s: %w", path, safefs.ErrChanged)
	}
	return e, err
}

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

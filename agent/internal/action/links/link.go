package links

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"syscall"

	"homeostat/agent/internal/action/placing"
	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/host/selection"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/state/backup"
)

// linker is one run of an action.
type linker struct {
	action
	placing.Placer
}

// Plan implements rule.Action.
func (a action) Plan(ctx context.Context, host *rule.Host) (rule.Branch, error) {
	l := linker{action: a, Placer: placing.Placer{Host: host, WarnOnly: a.warnOnly}}
	if a.children {
		return rule.ByChange, l.linkChildren(ctx)
	}
	at, err := host.FS.Lstat(a.path)
	if err != nil {
		return rule.ByChange, err
	}
	target, err := host.FS.Lstat(placing.Absolute(at.Path, a.target))
	if err != nil { // A link can be made to what cannot be looked at.
		target = safefs.Entry{FS: host.FS, Path: placing.Absolute(at.Path, a.target)}
	}
	if placing.Selects(host, a.selection, target) {
		l.Fail(at.Path, l.link(ctx, at, a.target))
	}
	return rule.ByChange, nil
}

// link makes at lead to where the text does.
func (l linker) link(ctx context.Context, at safefs.Entry, text string) error {
	path := placing.Absolute(at.Path, text)
	target, err := l.FS.Stat(path)
	missing := err == nil && !target.Exists() || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, fs.ErrNotExist)
	switch {
	case missing && l.noFile == "kill":
		return l.removeIfLeadsTo(at, path)
	case missing && l.noFile != "force":
		return fmt.Errorf("%w; nofile=force makes the link anyway", &fs.PathError{Op: "the target", Path: path, Err: fs.ErrNotExist})
	case err == nil && safefs.Within(target.Path, at.Path):
		return fmt.Errorf("the target %s leads back to %s; name another target", path, at.Path)
	case target.Type == safefs.Plain && l.copied.Include != nil && l.copied.Names(path):
		_, err = l.copy(path, at.Path).Plan(ctx, l.Host)
		return err
	case l.kind != "hard":
		return l.symbolic(at, text)
	case err != nil:
		return err
	case target.Type == safefs.Folder:
		return fmt.Errorf("%s is a folder, which cannot have a hard link; remove type=hard", path)
	case at.Exists() && at.ID == target.ID:
		return nil
	}
	return l.replace(at, func(at safefs.Entry, old plan.Backup) plan.Change {
		return plan.HardLink{File: at, Target: target, Backup: old}
	})
}

func (l linker) symbolic(at safefs.Entry, text string) error {
	path := placing.Absolute(at.Path, text)
	switch l.kind {
	case "absolute":
		text = path
	case "relative":
		text = placing.Relative(at.Path, path)
	}
	if at.Type == safefs.Link {
		has, err := at.ReadLink()
		switch {
		case err != nil:
			return err
		case placing.Absolute(at.Path, has) != path:
			if !l.force {
				return fmt.Errorf("it is a link to %s, not to %s; a ! after the arrow replaces it", has, text)
			}
		case l.kind == "symbolic" || filepath.IsAbs(has) == filepath.IsAbs(text):
			return nil
		}
		l.Change(at.Path, plan.Symlink{File: at, Target: text, Backup: l.repository.Backup(at.Path)})
		return nil
	}
	return l.replace(at, func(at safefs.Entry, old plan.Backup) plan.Change {
		return plan.Symlink{File: at, Target: text, Backup: old}
	})
}

// replace submits a link, and keeps whatever had its name.
func (l linker) replace(at safefs.Entry, link func(at safefs.Entry, old plan.Backup) plan.Change) error {
	switch {
	case at.Exists() && !l.force && l.children:
	case at.Exists() && !l.force:
		return fmt.Errorf("a %s is in the link's way; a ! after the arrow replaces it, and keeps a backup", at.Type)
	case at.Type == safefs.Missing || at.Type == safefs.Link || at.Type == safefs.Plain && l.repository != "":
		l.Change(at.Path, link(at, l.repository.Backup(at.Path)))
	default:
		aside, err := l.repository.Aside(at, backup.Displaced, placing.BackupSuffix)
		switch {
		case err != nil:
			return err
		case at.Type == safefs.Plain: // It is copied, so that its name is never missing.
			l.Change(at.Path, link(at, aside.To))
		default:
			l.Change(at.Path, aside, link(at.Gone(), plan.Backup{}))
		}
	}
	return nil
}

func (l linker) removeIfLeadsTo(at safefs.Entry, path string) error {
	if at.Type != safefs.Link {
		return nil
	}
	has, err := at.ReadLink()
	if err == nil && placing.Absolute(at.Path, has) == path {
		l.Change(at.Path, plan.Remove{File: at})
	}
	return err
}

// linkChildren carries out "+>".
func (l linker) linkChildren(ctx context.Context) error {
	// Links go through the target as it is written, so they follow when a link on that path is changed.
	written := placing.Absolute(l.path, l.target)
	from, err := l.FS.Stat(written)
	if err != nil {
		return err
	}
	root, err := l.FS.Stat(l.path)
	switch {
	case err != nil:
		return err
	case !from.Exists() && l.noFile == "kill":
		return l.removeStale(ctx, root, written)
	case !from.Exists():
		return &fs.PathError{Op: "cannot link to the entries of", Path: from.Path, Err: fs.ErrNotExist}
	case from.Type != safefs.Folder:
		return fmt.Errorf("%s is a %s, and +> needs a folder; -> makes a single link", written, from.Type)
	case root.Path == from.Path:
		return fmt.Errorf("%s and %s are the same folder; name another target", l.path, written)
	case root.Exists() && root.Type != safefs.Folder && !l.force:
		return fmt.Errorf("%s is a %s, not a folder; a ! after the arrow moves it aside", l.path, root.Type)
	}
	if root, err = l.folder(root, 0o755); errors.Is(err, fs.SkipDir) {
		return nil
	} else if err != nil {
		return err
	}
	if err := l.linkTree(ctx, from, root, written); err != nil || l.noFile != "kill" {
		return err
	}
	return l.removeStale(ctx, root, written)
}

func (l linker) linkTree(ctx context.Context, from, root safefs.Entry, written string) error {
	open := []safefs.Entry{root} // The folders of links, from the root down to where the walk is.
	visit := func(found selection.Found) error {
		enter := found.Type == safefs.Folder && found.Depth < l.selection.Depth
		if found.Ignored || found.Path == root.Path || !found.Chosen && !enter {
			return fs.SkipDir
		}
		open = open[:found.Depth]
		at, err := open[found.Depth-1].Lookup(found.Name())
		if err != nil {
			return err
		}
		if !enter {
			l.Fail(at.Path, l.link(ctx, at, filepath.Join(written, found.Relative)))
			return fs.SkipDir
		}
		at, err = l.folder(at, found.Mode&0o755)
		open = append(open, at)
		return err
	}
	return l.selection.Walk(ctx, l.Host, from, selection.Visitor{Visit: visit, Pass: visit})
}

// folder returns the entry to make links in, or fs.SkipDir if something else has the name and stays.
func (l linker) folder(at safefs.Entry, mode uint32) (safefs.Entry, error) {
	var first []plan.Change
	switch {
	case at.Type == safefs.Folder:
		return at, nil
	case at.Exists() && !l.force:
		return at, fs.SkipDir
	case at.Exists():
		aside, err := l.repository.Aside(at, backup.Displaced, placing.BackupSuffix)
		if err != nil {
			return at, err
		}
		first = append(first, aside)
	}
	return l.MakeFolder(at, plan.Access{Mode: mode, UID: plan.Keep, GID: plan.Keep}, first)
}

// removeStale removes the links that this rule would have made, and whose targets are gone.
func (l linker) removeStale(ctx context.Context, root safefs.Entry, written string) error {
	byName := selection.Selection{
		Depth: l.selection.Depth, Include: l.selection.Include, Exclude: l.selection.Exclude, Ignore: l.selection.Ignore,
	}
	return byName.Walk(ctx, l.Host, root, selection.Visitor{Visit: func(found selection.Found) error {
		if found.Type != safefs.Link {
			return nil
		}
		path := filepath.Join(written, found.Relative)
		if target, err := l.FS.Lstat(path); err == nil && !target.Exists() {
			return l.removeIfLeadsTo(found.Entry, path)
		}
		return nil
	}})
}

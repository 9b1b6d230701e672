package links

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"homeostat/agent/internal/action/placing"
	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/host/selection"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/state/backup"
)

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

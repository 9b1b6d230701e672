package copying

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"homeostat/agent/internal/action/placing"
	"homeostat/agent/internal/host/attribute"
	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/host/selection"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/state/backup"
)

// hasWildcard is false if the only wildcards came from the host.
func hasWildcard(v rule.Value) bool {
	from := 0
	for _, data := range v.Data {
		if selection.HasWildcard(v.Text[from:max(from, data.Start)]) {
			return true
		}
		from = data.End
	}
	return selection.HasWildcard(v.Text[from:])
}

// Plan implements rule.Action. Each match of a wildcard is copied into the destination, under its own name.
func (a action) Plan(ctx context.Context, host *rule.Host) (rule.Branch, error) {
	a.compared = newCompared(host, a.from, a.to)
	defer a.compared.store()
	if a.servers != nil {
		return rule.ByChange, a.fromServers(ctx, host)
	}
	if !a.wild {
		return rule.ByChange, a.one(ctx, host)
	}
	paths, err := selection.Glob(host.FS, a.from)
	if err == nil && (len(paths) == 0 || paths[0] == a.from) {
		return rule.ByChange, a.one(ctx, host)
	}
	if a.purge {
		return rule.ByChange, errors.New("purge cannot go with wildcards in the source; name the folder, and choose with include=")
	}
	placer, taken := placing.Placer{Host: host}, map[string]string{}
	for _, path := range paths {
		if ctx.Err() != nil {
			return rule.ByChange, ctx.Err()
		}
		match := a
		match.from, match.to, match.into = path, filepath.Join(a.to, filepath.Base(path)), false
		if first, ok := taken[match.to]; ok {
			placer.Fail(path, fmt.Errorf("%s is already the copy of %s; give each a rule of its own", match.to, first))
			continue
		}
		taken[match.to] = path
		if e, err := host.FS.Lstat(path); err != nil || !placing.Selects(host, selection.Selection{Ignore: a.selection.Ignore, Exclude: a.selection.Exclude}, e) {
			placer.Fail(path, err)
			continue
		}
		placer.Fail(path, match.one(ctx, host))
	}
	return rule.ByChange, err
}

// copier is one run of an action.
type copier struct {
	action
	placing.Placer
	goal attribute.Goal
	// policy is the path of the policy's folder, while update.conf copies from a server.
	policy string
}

// one copies from a source without wildcards.
func (a action) one(ctx context.Context, host *rule.Host) error {
	goal, err := a.access.Resolve()
	if err != nil {
		return err
	}
	c := copier{action: a, Placer: placing.Placer{Host: host, WarnOnly: a.warnOnly}, goal: goal}
	from, err := host.FS.Stat(a.from)
	if err == nil && !from.Exists() {
		err = &fs.PathError{Op: "cannot copy", Path: from.Path, Err: fs.ErrNotExist}
	}
	switch {
	case err != nil:
		if a.failover != nil {
			host.Submit(plan.Step{Object: a.from, Define: a.failover})
		}
	case from.Type == safefs.Folder:
		err = c.localTree(ctx, from)
	case from.Type != safefs.Plain:
		err = fmt.Errorf("%s is a %s, and only files and folders are copied", a.from, from.Type)
	case placing.Selects(host, a.selection, from):
		var to safefs.Entry
		if to, err = host.FS.Lstat(a.destinationOfFile()); err == nil {
			c.Fail(to.Path, c.object(ctx, localOriginal(from), to))
		}
	}
	if errors.Is(err, fs.SkipDir) {
		err = nil
	}
	return err
}

func (c copier) localTree(ctx context.Context, from safefs.Entry) error {
	to, err := c.FS.Stat(c.to)
	switch {
	case err != nil:
		return err
	case to.Path == from.Path:
		return fmt.Errorf("%s and %s are the same folder; choose another dest", c.from, c.to)
	case safefs.Within(to.Path, from.Path) && !c.staysOutOf(from.Path, to.Path):
		return fmt.Errorf("%s lies inside %s, and would be copied into itself; choose another dest, or ignore= it", c.to, c.from)
	case c.purge && safefs.Within(from.Path, to.Path):
		return fmt.Errorf("%s lies inside %s, so purge would delete it; choose another dest", c.from, c.to)
	}
	tree := localSource{host: c.Host, root: from, selection: c.selection, followLinks: c.linkType == "copy"}
	tree.selection.OnlyReads = true
	return c.tree(ctx, tree, localOriginal(from), to)
}

// staysOutOf is true if a walk of root does not enter the folder below it.
func (c copier) staysOutOf(root, folder string) bool {
	depth := 0
	for ; folder != root; folder = filepath.Dir(folder) {
		if depth++; c.selection.Ignores(c.Host, folder) {
			return true
		}
	}
	return depth >= c.selection.Depth
}

func (c copier) tree(ctx context.Context, from source, root original, to safefs.Entry) error {
	to, err := c.folder(root, to)
	if err != nil {
		return err
	}
	open := []safefs.Entry{to} // The copy's folders, from its root down to where the walk is.
	err = from.walk(ctx, func(o original) error {
		open = open[:o.depth]
		at, err := open[o.depth-1].Lookup(o.name)
		if err != nil {
			return err
		}
		if o.Type != safefs.Folder {
			c.Fail(at.Path, c.object(ctx, o, at))
			return nil
		}
		at, err = c.folder(o, at)
		open = append(open, at)
		return err
	})
	if err != nil || !c.purge {
		return err
	}
	return c.purgeTree(ctx, from, to)
}

// folder returns the entry to copy the folder's content into.
func (c copier) folder(o original, at safefs.Entry) (safefs.Entry, error) {
	goal := c.goal
	if o.depth == 0 && !c.checkRoot {
		goal = attribute.Goal{}
	}
	if at.Type == safefs.Folder {
		c.Change(at.Path, goal.Fix(at)...)
		return at, nil
	}
	first, err := c.clearWay(o, at)
	if err != nil {
		return at, err
	}
	return c.MakeFolder(at, goal.Access(inherited(o), safefs.Folder), first)
}

// clearWay plans to move an object of the wrong kind.
func (c copier) clearWay(o original, at safefs.Entry) ([]plan.Change, error) {
	switch {
	case !at.Exists():
		return nil, nil
	case at.Type == safefs.Folder && o.depth == 0 && !c.moveDestination:
		return nil, fmt.Errorf("%s is a folder; end dest with / to copy into it, or move it aside with typecheck=false", at.Path)
	case c.moveObstacles || c.purge && o.depth > 0:
		aside, err := c.repository.Aside(at, backup.Displaced, placing.MovedSuffix)
		return []plan.Change{aside}, err
	}
	return nil, fmt.Errorf("%s is a %s, but its source is a %s; typecheck=false moves it aside", at.Path, at.Type, o.Type)
}

// Package disable carries out the disable section, which also rotates logs.
package disable

import (
	"context"
	"errors"
	"path/filepath"
	"strings"

	"homeostat/agent/internal/action/placing"
	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/host/selection"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/state/backup"
)

// Section describes disable, for the table of sections.
var Section = &rule.Section{
	Name: "disable", Alias: "rename", Syntax: rule.Paths, Compile: compile,
	Options:   "destination type rotate size action repository",
	PartOrder: 7,
}

const maxGenerations = 99

// action is one rule.
type action struct {
	// path may hold wildcards.
	path, destination string
	repository        placing.Repository
	// only is the one type to act on, or Missing for any.
	only  safefs.Type
	sizes placing.Sizes
	// generations is how many old copies a rotation keeps.
	generations int

	rotate, warnOnly bool
}

func compile(r *rule.Reader) rule.Action {
	a := action{
		path: placing.ConfinedPath(r, r.Rule.Subject), repository: placing.ReadRepository(r),
		sizes: placing.AnySize, warnOnly: placing.ReadWarnOnly(r, "disable"),
	}
	switch r.Choice("type", "all", "plain", "file", "link", "links", "all") {
	case "plain", "file":
		a.only = safefs.Plain
	case "link", "links":
		a.only = safefs.Link
	}
	if v, ok := r.Value("size"); ok {
		a.sizes = placing.ReadSizes(r, v, 1)
	}
	if v, ok := r.Value("rotate"); ok {
		a.rotate = true
		if !strings.EqualFold(v.Text, "empty") && !strings.EqualFold(v.Text, "truncate") {
			a.generations = r.Number(v, "rotate, if not empty or truncate,", 1, 1, maxGenerations)
		}
	}
	if v, ok := r.Value("repository"); ok && a.rotate && a.repository != "" {
		r.Warn(v.Place, "repository= has no effect with rotate=: old logs stay beside the file", "remove the option")
	}
	if v, ok := r.Value("destination"); ok {
		a.readDestination(r, v)
	}
	return a
}

func (a *action) readDestination(r *rule.Reader, v rule.Value) {
	if v.Text != "" && !filepath.IsAbs(v.Text) {
		v.Text = filepath.Dir(a.path) + "/" + v.Text
	}
	a.destination = placing.ConfinedPath(r, v)
	switch {
	case r.Rule.Subject.Pending:
	case a.rotate:
		r.Fail(v, "a file is either renamed or rotated", "remove dest= or rotate=")
	case safefs.Within(a.destination, a.path):
		r.Fail(v, "dest is the path itself, or lies inside it", "choose another dest")
	case strings.ContainsAny(a.path, "*?"):
		r.Fail(v, "several files cannot be renamed to one dest", "name one file, or use repository=")
	}
}

// Destroys implements rule.Destructive.
func (a action) Destroys() bool { return !a.warnOnly }

// Plan implements rule.Action.
func (a action) Plan(ctx context.Context, host *rule.Host) (rule.Branch, error) {
	paths, err := selection.Selection{}.Roots(host, a.path)
	placer := placing.Placer{Host: host, WarnOnly: a.warnOnly}
	for _, path := range paths {
		if ctx.Err() != nil {
			return rule.ByChange, ctx.Err()
		}
		// A wildcard must not catch what the rule itself leaves behind.
		if path != a.path && (placing.IsKept(path) || a.rotate && isGeneration(path)) {
			continue
		}
		changes, err := a.changes(host.FS, path)
		if placer.Fail(path, err); err == nil {
			placer.Change(path, changes...)
		}
	}
	return rule.ByChange, err
}

func (a action) changes(fs safefs.FS, path string) ([]plan.Change, error) {
	e, err := fs.Lstat(path)
	if err != nil || a.only != safefs.Missing && e.Type != a.only {
		return nil, err
	}
	if a.rotate && e.Type == safefs.Link {
		if e, err = fs.Stat(path); err != nil {
			return nil, err
		}
	}
	switch {
	case !e.Exists() || !a.sizes.Holds(e.Size) || e.Type == safefs.Folder && path != a.path:
		return nil, nil
	case a.rotate:
		return rotation(e, a.generations)
	case a.destination != "":
		return a.renaming(e)
	case e.Type == safefs.Folder:
		return nil, errors.New("it is a folder, which is renamed only if dest= gives its new name")
	case e.Type == safefs.Link: // In any other folder, a program could still follow it.
		return []plan.Change{plan.SetAside{File: e, To: plan.Backup{Reason: backup.Disabled}}}, nil
	}
	aside, err := a.repository.Aside(e, backup.Disabled, placing.DisabledSuffix)
	return []plan.Change{aside}, err
}

// renaming keeps what is at the destination.
func (a action) renaming(e safefs.Entry) ([]plan.Change, error) {
	to, err := e.FS.Lstat(a.destination)
	switch {
	case err != nil:
		return nil, err
	case to.Path == e.Path:
		return nil, errors.New("dest leads to the file itself; choose another dest")
	case to.Type == safefs.Folder:
		return nil, errors.New(a.destination + " is a folder; give the whole new name in dest=")
	case to.Exists() && (to.Type != safefs.Plain || e.Type == safefs.Folder):
		aside, err := a.repository.Aside(to, backup.Displaced, placing.BackupSuffix)
		return []plan.Change{aside, plan.Rename{File: e, To: to.Path}}, err
	}
	return []plan.Change{plan.Rename{File: e, To: to.Path, Backup: a.repository.Backup(to.Path)}}, nil
}

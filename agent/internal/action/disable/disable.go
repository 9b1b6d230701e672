// Package disable carries out the disable section, which also rotates logs.
package disable

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"homeostat/agent/internal/action/placing"
	"homeostat/agent/internal/analysis/claim"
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

	// toFolder is true if destination was written with a slash at its end.
	toFolder bool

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
	a.destination, a.toFolder = placing.ConfinedPath(r, v), strings.HasSuffix(v.Text, "/")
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
		if path != a.path && (placing.IsKept(path) || a.rotate && isOldLog(host.FS, path)) {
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
	if a.generations > 0 && e.Type == safefs.Plain { // What the last rotation left of it does not count.
		log, err := e.Log()
		if err != nil || log.Bytes == 0 || !a.sizes.Holds(log.Bytes) {
			return nil, err
		}
		return rotation(e, a.generations)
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
	case a.toFolder && e.Type != safefs.Folder:
		return nil, errors.New("dest ends in /, and so names a folder; give the whole new name in dest=")
	case to.Exists() && (to.Type != safefs.Plain || e.Type == safefs.Folder):
		aside, err := a.repository.Aside(to, backup.Displaced, placing.BackupSuffix)
		return []plan.Change{aside, plan.Rename{File: e, To: to.Path}}, err
	}
	return []plan.Change{plan.Rename{File: e, To: to.Path, Backup: a.repository.Backup(to.Path)}}, nil
}

// rotation moves generations up only as far as the first gap. So a rotation that fails again and again,
// as on a full disk, does not push the old logs out one by one.
func rotation(log safefs.Entry, generations int) ([]plan.Change, error) {
	switch {
	case log.Type != safefs.Plain:
		return nil, fmt.Errorf("it is a %s, and only a plain file can be rotated", log.Type)
	case log.Size == 0:
		return nil, nil
	case generations == 0:
		return []plan.Change{plan.Truncate{File: log}}, nil
	}
	if err := log.CheckHardLinks(); err != nil {
		return nil, err
	}
	changes := []plan.Change{plan.Truncate{File: log, CopyTo: generation(log, 1)}}
	for n := 1; n <= generations; n++ {
		var moves []plan.Change
		for _, ending := range []string{"", ".gz"} {
			old, err := log.FS.Lstat(generation(log, n) + ending)
			switch {
			case err != nil:
				return nil, err
			case old.Type == safefs.Folder:
				return nil, fmt.Errorf("the folder %s is in the way of the rotation; rename it", old.Path)
			case old.Exists() && n == generations:
				moves = append(moves, plan.Remove{File: old})
			case old.Exists():
				moves = append(moves, plan.Rename{File: old, To: generation(log, n+1) + ending})
			}
		}
		if moves == nil {
			break
		}
		changes = append(moves, changes...)
	}
	return changes, nil
}

func generation(log safefs.Entry, n int) string { return log.Path + "." + strconv.Itoa(n) }

var (
	// oldLogEnding is that of a compressed file or a numbered generation, as in app.log.gz and app.log.2.
	oldLogEnding = regexp.MustCompile(`\.(gz|bz2|xz|zst|lz4|lzma|lzo?|br|Z|zip|7z|tgz|\d\d?)$`)
	// oldLogMark is what other rotators add to a name, as in app.log-20260302, app.2026-03-02.log and app.log.old.
	oldLogMark = regexp.MustCompile(`[-._](\d{4}-?\d\d-?\d\d([-_T.:]?\d+)*|\d{10,})|\.(\d+|old|bak)$`)
)

// isOldLog is true for an earlier rotation. A name with a date may be that of the live log, unless one without it is there.
func isOldLog(fs safefs.FS, path string) bool {
	folder, name := filepath.Split(path)
	if oldLogEnding.MatchString(name) {
		return true
	}
	plain := oldLogMark.ReplaceAllString(name, "")
	if plain == name || plain == "" {
		return false
	}
	live, err := fs.Lstat(folder + plain)
	return err == nil && live.Type == safefs.Plain
}

// Claims implements claim.Claimer.
func (a action) Claims(func(string) bool) []claim.Claim {
	if a.warnOnly || a.rotate || a.sizes != placing.AnySize {
		return nil
	}
	files := claim.At(a.path, safefs.Plain, safefs.Link)
	if a.only != safefs.Missing {
		files = claim.At(a.path, a.only)
	} else if a.destination != "" {
		files = claim.At(a.path)
	}
	return []claim.Claim{{Kind: claim.Removal, Does: "disables %s", Files: files}}
}

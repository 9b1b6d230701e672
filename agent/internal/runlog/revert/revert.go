// Package revert plans the way back from a recorded run, with the old objects in the agent's repository.
package revert

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/runlog"
	"homeostat/agent/internal/state/backup"
	"homeostat/internal/state/statedir"
)

// Object is one thing that the run changed.
type Object struct {
	// Repair is the first that changed it.
	Repair runlog.Finding
	Path   string
	// Impossible says why it can never be put back, or is empty.
	Impossible string

	// was is from before its first change, and left from after its last.
	was, left backup.State
	// replaced is true if more than its mode and owners were changed. kept is then the old object, if there was one.
	replaced bool
	kept     backup.Item
}

// Objects lists what a run changed, the latest first.
func Objects(r runlog.Record, dirs statedir.Dirs) (objects []*Object) {
	byPath := map[string]*Object{}
	for _, f := range r.Repairs {
		if len(f.Edits) == 0 && (f.Error == "" || len(f.Backups) > 0) {
			objects = append(objects, &Object{Repair: f, Path: f.Object, Impossible: whyNot(r, f)})
		}
		for _, edit := range f.Edits {
			o := byPath[edit.Path]
			if o == nil {
				o = &Object{Repair: f, Path: edit.Path, was: edit.Was}
				byPath[edit.Path], objects = o, append(objects, o)
			}
			o.add(edit, f.Backups, dirs)
		}
	}
	slices.Reverse(objects)
	return objects
}

func whyNot(r runlog.Record, f runlog.Finding) string {
	switch {
	case f.More > 0:
		return "the record had no room for them"
	case len(f.Backups) > 0 && !f.Backups[0].Gone:
		return "the record does not say how the run left it; the old one is kept as " + f.Backups[0].At
	case r.Ending == runlog.Killed:
		return "the run was killed"
	case slices.ContainsFunc(f.Changes, func(c string) bool { return strings.HasPrefix(c, "run ") || strings.HasPrefix(c, "send ") }):
		return "the effects of a command or signal are not known"
	}
	return "nothing was kept from which to put it back"
}

func (o *Object) add(edit backup.Edit, backups []backup.Item, dirs statedir.Dirs) {
	if edit.AccessOnly {
		edit.Left.Content = o.left.Content
	}
	if o.left = edit.Left; edit.AccessOnly || o.replaced {
		return
	}
	o.replaced = true
	i := slices.IndexFunc(backups, func(item backup.Item) bool { return item.Path == o.Path })
	switch {
	case o.was.Type == safefs.Missing.String():
	case i < 0:
		o.Impossible = "no backup of it was kept"
	case !safefs.Within(backups[i].At, safefs.Resolved(filepath.Join(dirs.Agent, backup.Folder))):
		o.Impossible = "its backup " + backups[i].At + " is outside the agent's repository, and may have been replaced"
	case backups[i].Gone:
		o.Impossible = "its backup has been dropped"
	default:
		o.kept = backups[i]
	}
}

// Plan returns the changes that put it back, which keep what they replace. There are none if it is as it was.
func (o *Object) Plan(files safefs.FS) ([]plan.Change, error) {
	now, err := files.Lstat(o.Path)
	switch {
	case err != nil:
		return nil, err
	case now.Path != o.Path:
		return nil, fmt.Errorf("it now leads to %s, so it is left alone", now.Path)
	}
	var old safefs.Entry
	before := o.was
	if o.kept.At != "" {
		if old, err = (safefs.FS{}).Lstat(o.kept.At); err != nil {
			return nil, err
		}
		before.Content = backup.StateOf(old, true).Content
	}
	switch backup.StateOf(now, o.replaced) {
	case before:
		return nil, nil
	case o.left:
		if !o.kept.Intact(old) {
			return nil, errors.New("its backup " + o.kept.At + " is damaged or was edited, so it is left alone")
		}
		return o.changes(now, old)
	}
	if o.kept.At != "" {
		return nil, errors.New("it has changed since, so it is left alone; the old one is kept as " + o.kept.At)
	}
	return nil, errors.New("it has changed since, so it is left alone")
}

func (o *Object) changes(now, old safefs.Entry) (changes []plan.Change, err error) {
	access, keep := plan.Access{Mode: o.was.Mode, UID: o.was.UID, GID: o.was.GID}, plan.Backup{Reason: backup.Replaced}
	switch {
	case !o.replaced:
		return []plan.Change{plan.SetAccess{File: now, To: access}}, nil
	case now.Type == safefs.Folder: // This fails, as it should, if anything else has been put in it.
		changes, now = []plan.Change{plan.Remove{File: now}}, now.Gone()
	case now.Exists() && (!old.Exists() || old.Type == safefs.Folder):
		changes, now = []plan.Change{plan.SetAside{File: now, To: keep}}, now.Gone()
	}
	switch old.Type {
	case safefs.Missing:
		return changes, nil
	case safefs.Plain:
		xattrs, err := old.Xattrs()
		write := plan.Write{File: now, Content: old, Access: access, Atime: o.kept.Atime, Mtime: o.kept.Mtime, Xattrs: xattrs, Backup: keep, Restores: true}
		return append(changes, write), err
	case safefs.Link:
		target, err := old.ReadLink()
		return append(changes, plan.Symlink{File: now, Target: target, Backup: keep}), err
	}
	return append(changes, plan.Rename{File: old, To: o.Path}), nil
}

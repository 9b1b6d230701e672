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

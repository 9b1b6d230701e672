package copying

import (
	"context"
	"os"

	"homeostat/agent/internal/action/placing"
	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/plan"
)

// object copies anything but a folder.
func (c copier) object(ctx context.Context, o original, at safefs.Entry) error {
	switch {
	case o.Type == safefs.Link && at.Type == safefs.Plain && !mayBeStale(c.comparison, o.Info, at.Info):
		c.Submit(plan.Step{Object: at.Path, Wrong: "its source is a link, but it is a newer file and so is left alone; type=checksum would replace it"})
		return nil
	case o.Type == safefs.Link:
		return c.link(o, at, o.target)
	case o.Type != safefs.Plain || !c.sizes.Holds(o.Size):
		return nil
	case c.linked.Include != nil && c.linked.Names(o.path) && o.path != at.Path:
		return c.link(o, at, o.path)
	case at.Type == safefs.Plain:
		return c.update(ctx, o, at)
	}
	var changes []plan.Change
	if at.Type != safefs.Link {
		var err error
		if changes, err = c.clearWay(o, at); err != nil {
			return err
		}
		at = at.Gone()
	}
	c.Change(at.Path, append(changes, c.write(o, at, inherited(o)))...)
	return nil
}

// update brings a copy that exists up to date.
func (c copier) update(ctx context.Context, o original, at safefs.Entry) error {
	changes, base := c.goal.Fix(at), plan.AccessOf(at)
	if c.policy != "" && safefs.Within(at.Path, c.policy) && (o.Mode^at.Mode)&0o100 != 0 { // A revision may make a module executable.
		if base.Mode = o.Mode; c.goal.Access(base, safefs.Plain).Mode != at.Mode {
			changes = []plan.Change{plan.SetAccess{File: at, To: c.goal.Access(base, safefs.Plain)}}
		}
	}
	if mayBeStale(c.comparison, o.Info, at.Info) {
		same, err := sameContent(ctx, o, at)
		switch {
		case err != nil:
			return err
		case !same:
			changes = []plan.Change{c.write(o, at, base)}
		case c.keepTimes && !o.Mtime.IsZero() && o.Mtime.Unix() != at.Mtime.Unix(): // File systems differ below the second.
			changes = append(changes, plan.Touch{File: at, Atime: o.Atime, Mtime: o.Mtime})
		}
	} else if err := c.reportEdited(ctx, o, at); err != nil {
		c.Fail(at.Path, err)
	}
	c.Change(at.Path, changes...)
	return nil
}

// reportEdited looks at a copy that is newer than its source, and so is left as it is.
func (c copier) reportEdited(ctx context.Context, o original, at safefs.Entry) error {
	same, err := c.compared.same(ctx, o, at)
	switch {
	case err != nil || same:
	case c.Edited != nil && c.Edited(at.Path):
		c.Submit(plan.Step{Object: at.Path, Note: "it differs from its source, as another rule edits it"})
	default:
		c.Submit(plan.Step{Object: at.Path, Wrong: "it differs from its source, but is newer and so is left alone; type=checksum would replace it"})
	}
	return err
}

func (c copier) write(o original, at safefs.Entry, base plan.Access) plan.Write {
	write := plan.Write{
		File: at, Content: o.content, Access: c.goal.Access(base, safefs.Plain), Backup: c.backupOf(at), InPlace: c.inPlace,
		Validators: c.validators,
	}
	if c.keepTimes {
		write.Atime, write.Mtime = o.Atime, o.Mtime
	}
	return write
}

func (c copier) link(o original, at safefs.Entry, target string) error {
	switch c.linkType {
	case "absolute":
		target = placing.Absolute(o.path, target)
	case "relative":
		target = placing.Relative(at.Path, placing.Absolute(o.path, target))
	}
	var changes []plan.Change
	var err error
	text := ""
	switch at.Type {
	case safefs.Link:
		text, err = at.ReadLink()
	case safefs.Plain:
	default:
		changes, err = c.clearWay(o, at)
		at = at.Gone()
	}
	if err != nil {
		return err
	}
	if text != target {
		if !c.Change(at.Path, append(changes, plan.Symlink{File: at, Target: target, Backup: c.backupOf(at)})...).Applied {
			return nil
		}
		if at, err = c.FS.Lstat(at.Path); err != nil || at.Type != safefs.Link {
			return err
		}
	}
	c.Change(at.Path, c.goal.Fix(at)...)
	return nil
}

func (c copier) backupOf(at safefs.Entry) plan.Backup {
	switch {
	case !at.Exists() || c.backup == "false":
		return plan.Backup{}
	case c.backup == "timestamp":
		return c.repository.Version(at.Path, c.Now().UTC().Format(".20060102T150405.000Z"))
	}
	return c.repository.Backup(at.Path)
}

// inherited is the access of a new copy.
func inherited(o original) plan.Access {
	if os.Geteuid() == 0 {
		return plan.Access{Mode: o.Mode, UID: o.UID, GID: o.GID}
	}
	access := plan.Access{Mode: o.Mode, UID: plan.Keep, GID: plan.Keep}
	if o.Type == safefs.Folder {
		access.Mode |= 0o700 // Only root can fill a folder that is read-only.
	} else {
		access.Mode &^= 0o6000 // The program would come to run as someone else.
	}
	return access
}

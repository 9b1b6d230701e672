package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"homeostat/agent/internal/action/placing"
	"homeostat/agent/internal/host/attribute"
	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/host/selection"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
)

// survey is one carrying-out of a rule.
type survey struct {
	*action
	host *rule.Host
	goal attribute.Goal
	// tripwire is nil without checksum=.
	tripwire *tripwire
	// traversed holds the folders that links have led to, so that a loop ends.
	traversed map[safefs.ID]bool
	// planted holds, for a folder, a hard link in it that was refused.
	planted map[safefs.ID]safefs.Entry
	// noticed is true once there is a reason to set the define= classes.
	noticed, failed bool
}

// Plan implements rule.Action.
func (a *action) Plan(ctx context.Context, host *rule.Host) (rule.Branch, error) {
	goal, err := a.wanted.Resolve()
	if err != nil {
		return rule.ByChange, err
	}
	s := &survey{action: a, host: host, goal: goal}
	if a.checksum {
		if s.tripwire, err = s.newTripwire(); err != nil {
			return rule.ByChange, err
		}
	}
	paths, err := a.selection.Roots(host, a.path)
	if len(paths) == 0 && err == nil {
		s.submit(plan.Step{Object: a.path, Skipped: "nothing matches"})
	}
	for _, path := range paths {
		if err := s.root(ctx, path); ctx.Err() != nil {
			return rule.ByChange, ctx.Err()
		} else if err != nil {
			s.submit(plan.Step{Object: path, Err: err})
		}
	}
	if s.tripwire != nil {
		s.tripwire.finish()
	}
	switch {
	case s.noticed:
		return rule.Yes, err
	case s.tripwire != nil && !s.failed && err == nil: // To record a first checksum is no change to the host.
		return rule.No, nil
	}
	return rule.ByChange, err
}

func (s *survey) submit(step plan.Step) {
	result := s.host.Submit(step)
	s.failed = s.failed || result.Err != nil
	s.noticed = s.noticed || result.Err == nil && len(step.Changes) > 0
}

// root deals with a path that the rule names. A link there stands for its target, but not if a wildcard found it.
func (s *survey) root(ctx context.Context, path string) error {
	look := s.host.FS.Stat
	if path != s.path {
		look = s.host.FS.Lstat
	}
	e, err := look(path)
	switch {
	case err != nil:
		return err
	case e.Exists():
		return s.tree(ctx, e, s.selection.Depth)
	case s.verb != touch && s.verb != create:
		s.submit(plan.Step{Object: path, Skipped: "it does not exist"})
	case s.folder:
		s.submit(plan.Step{Object: path, Changes: []plan.Change{plan.Mkdir{File: e, Access: s.goal.New(safefs.Folder)}}})
	default:
		s.submit(plan.Step{Object: path, Changes: []plan.Change{plan.Write{File: e, Content: plan.Bytes{}, Access: s.goal.New(safefs.Plain)}}})
	}
	return nil
}

// tree deals with an object and depth levels below it.
func (s *survey) tree(ctx context.Context, root safefs.Entry, depth int) error {
	arrive := func(f selection.Found) error {
		if f.Chosen && !waits(f, depth) {
			s.object(ctx, f.Entry)
		}
		if s.traverse && f.Type == safefs.Link && !f.Ignored {
			return s.follow(ctx, f.Entry, depth-f.Depth, root.Device)
		}
		return nil
	}
	leave := func(f selection.Found) error {
		if f.Chosen && waits(f, depth) {
			s.object(ctx, f.Entry)
		}
		return nil
	}
	top := selection.Found{Entry: root, Chosen: s.selection.Chooses(s.host, root)}
	if err := arrive(top); err != nil {
		return err
	}
	below := s.selection
	below.Depth = depth
	if err := below.Walk(ctx, s.host, root, selection.Visitor{Visit: arrive, Pass: arrive, Leave: leave}); err != nil {
		return err
	}
	return leave(top)
}

// waits is true for a folder that is repaired after its content, so that the content is judged by who could
// write there before. One that its owner cannot enter has to come first.
func waits(f selection.Found, depth int) bool {
	return f.Type == safefs.Folder && f.Depth < depth && (f.Mode&0o500 == 0o500 || os.Geteuid() == 0)
}

// follow is links=traverse. It passes over a link that cannot be trusted, as links=stop would.
func (s *survey) follow(ctx context.Context, link safefs.Entry, depth int, device uint64) error {
	target, err := s.host.FS.Stat(link.Path)
	if errors.Is(err, safefs.ErrUntrusted) || isDead(err) {
		return nil
	}
	if err != nil || !target.Exists() || s.traversed[target.ID] || s.selection.OneDevice && target.Device != device {
		return err
	}
	if target.Type == safefs.Folder {
		if s.traversed == nil {
			s.traversed = map[safefs.ID]bool{}
		}
		s.traversed[target.ID] = true
	}
	return s.tree(ctx, target, depth)
}

// object deals with one chosen object that exists.
func (s *survey) object(ctx context.Context, e safefs.Entry) {
	if s.findDeadLinks && e.Type == safefs.Link && leadsNowhere(e) {
		if s.removeDeadLinks {
			s.submit(plan.Step{Object: e.Path, Changes: []plan.Change{plan.Remove{File: e}}})
		} else {
			s.submit(plan.Step{Object: e.Path, Wrong: "the link leads nowhere"})
		}
		return
	}
	if s.tripwire != nil && e.Type == safefs.Plain {
		s.tripwire.check(ctx, e)
	}
	if s.only != safefs.Missing && e.Type != s.only {
		return
	}
	step := plan.Step{Object: e.Path, Changes: s.goal.Fix(e)}
	switch s.verb {
	case alert:
		s.noticed = true
		step.Message = fmt.Sprintf("found %s (%s, mode %04o, owner %d, group %d)", e.Path, e.Type, e.Mode, e.UID, e.GID)
		fallthrough
	case warn:
		if len(step.Changes) > 0 {
			step.Wrong, step.Changes = "it needs "+step.Changes[0].Describe(), nil
		}
	case touch:
		step.Changes = append(step.Changes, plan.Touch{File: e})
	case compress:
		if !isCompressed(e.Path) && !placing.StillWritten(s.host, e) {
			// The archive takes the access that the file has by then.
			to := s.goal.Access(plan.AccessOf(e), e.Type)
			e.Mode, e.UID, e.GID = to.Mode, to.UID, to.GID
			step.Changes = append(step.Changes, plan.Compress{File: e})
		}
	case fix, create:
	}
	if len(step.Changes) > 0 {
		step.Err = s.checkPlanted(e)
	}
	if len(step.Changes) > 0 || step.Wrong != "" || step.Message != "" {
		s.submit(step)
	}
}

// checkPlanted refuses a planted hard link, and a change to its folder that would make it look innocent to the next run.
func (s *survey) checkPlanted(e safefs.Entry) error {
	if err := e.CheckHardLinks(); err != nil {
		if s.planted == nil {
			s.planted = map[safefs.ID]safefs.Entry{}
		}
		s.planted[e.Parent.ID] = e
		return err
	}
	if link, ok := s.planted[e.ID]; ok {
		to := s.goal.Access(plan.AccessOf(e), e.Type)
		link.Parent = safefs.Holder{ID: e.ID, Mode: to.Mode, UID: to.UID, GID: to.GID}
		if link.CheckHardLinks() == nil {
			return fmt.Errorf("%s is left as it is until the hard link %s is dealt with", e.Path, link.Path)
		}
	}
	return nil
}

// leadsNowhere lets the kernel follow the link, whoever made it: nothing is read, and only the link is changed.
func leadsNowhere(link safefs.Entry) bool {
	target, err := link.FS.Stat(link.Path)
	if errors.Is(err, safefs.ErrUntrusted) {
		_, err = os.Stat(link.FS.Root + link.Path)
		return isDead(err)
	}
	return err == nil && !target.Exists() || isDead(err)
}

func isDead(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ELOOP)
}

func isCompressed(path string) bool {
	switch filepath.Ext(path) {
	case ".gz", ".tgz", ".Z", ".bz2", ".xz", ".zst", ".zip":
		return true
	}
	return false
}

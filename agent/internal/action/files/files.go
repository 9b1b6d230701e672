package files

import (
	"context"
	"errors"
	"os"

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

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
	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/plan"
)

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

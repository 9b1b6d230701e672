package apply

import (
	"cmp"
	"time"

	"golang.org/x/sys/unix"

	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/plan"
)

// pinned is an object held so that its access and times can be set whatever becomes of its name.
type pinned struct {
	dir  *safefs.Dir
	name string
	// fd is -1 where the system cannot hold this type of object.
	fd int
}

// alter pins an object for one change. It refuses a hard link that another user could have planted.
func alter(e safefs.Entry, change func(p pinned, now safefs.Info) error) error {
	dir, err := e.OpenParent()
	if err != nil {
		return err
	}
	defer dir.Close()
	p := pinned{dir: dir, name: e.Name(), fd: -1}
	if flags, ok := pinFlags(e.Type); ok {
		if p.fd, err = dir.Open(e, flags); err != nil {
			return err
		}
		defer unix.Close(p.fd)
	}
	now, err := dir.Recheck(e)
	if err != nil {
		return err
	}
	// Both counts matter: whoever planted a link may take it away just while it is counted.
	if err := cmp.Or(e.CheckHardLinks(), now.CheckHardLinks()); err != nil {
		return err
	}
	return change(p, now.Info)
}

func setAccess(c plan.SetAccess) error {
	return alter(c.File, func(p pinned, now safefs.Info) error {
		if now.UID != c.File.UID && now.UID != c.To.UID {
			return failed("leave", c.File, safefs.ErrChanged)
		}
		uid, gid := differing(c.To.UID, now.UID), differing(c.To.GID, now.GID)
		chown := uid != plan.Keep || gid != plan.Keep
		if chown {
			// The new owners must never hold permissions that were meant only for the old.
			if common := now.Mode & c.To.Mode; common != now.Mode && now.Type != safefs.Link {
				if err := p.chmod(common); err != nil {
					return failed("set the mode of", c.File, err)
				}
			}
			if err := p.chown(uid, gid); err != nil {
				return failed("set the owner of", c.File, err)
			}
		}
		if now.Type == safefs.Link || !chown && now.Mode == c.To.Mode {
			return nil
		}
		return failed("set the mode of", c.File, p.chmod(c.To.Mode))
	})
}

func differing(want, has int) int {
	if want == has {
		return plan.Keep
	}
	return want
}

func touch(c plan.Touch) error {
	return alter(c.File, func(p pinned, _ safefs.Info) error {
		return failed("set the times of", c.File, p.setTimes(timespecs(c.Atime, c.Mtime)))
	})
}

// timespecs is nil if both times are zero, which asks for now and needs only write permission.
func timespecs(atime, mtime time.Time) []unix.Timespec {
	if atime.IsZero() && mtime.IsZero() {
		return nil
	}
	specs := make([]unix.Timespec, 2)
	for i, t := range []time.Time{atime, mtime} {
		if t.IsZero() {
			t = time.Now()
		}
		specs[i], _ = unix.TimeToTimespec(t) // A time that stat gave is in range.
	}
	return specs
}

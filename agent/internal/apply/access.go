package apply

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"homeostat/agent/internal/host/command"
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

const accessACL = "system.posix_acl_access"

// setXattrs gives a new object the extended attributes of an old one. With nil it keeps what it was born with.
func setXattrs(fd int, xattrs map[string][]byte) error {
	if xattrs == nil {
		return nil
	}
	if _, hadACL := xattrs[accessACL]; !hadACL {
		// The folder's default ACL must not let in anyone whom the old file kept out. Mostly there is none.
		_ = unix.Fremovexattr(fd, accessACL)
	}
	has, err := safefs.Xattrs(fd)
	if err != nil {
		return err
	}
	for name, value := range xattrs {
		vouchesForOldContent := name == "security.ima" || name == "security.evm"
		if now, isSet := has[name]; vouchesForOldContent || isSet && bytes.Equal(now, value) {
			continue
		}
		if err := unix.Fsetxattr(fd, name, value, 0); err != nil {
			return fmt.Errorf("keep the extended attribute %s: %w", name, err)
		}
	}
	return nil
}

// copyFolderXattrs gives a new folder the extended attributes of another.
func copyFolderXattrs(from, to safefs.Entry) error {
	xattrs, err := from.Xattrs()
	if err != nil {
		return err
	}
	dir, err := to.OpenParent()
	if err != nil {
		return err
	}
	defer dir.Close()
	fd, err := dir.Open(to, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return failed("copy", from, setXattrs(fd, xattrs))
}

const (
	// selinuxSwitch exists while SELinux has a policy, whether or not it enforces that.
	selinuxSwitch = "/sys/fs/selinux/enforce"
	labelXattr    = "security.selinux"
	labelTimeout  = 30 * time.Second
)

// labelInPlace is label for a new folder or link, which is, or is about to be renamed to, path.
func (a *Applier) labelInPlace(ctx context.Context, made safefs.Entry, path string) error {
	if !labelsFiles() {
		return nil
	}
	return alter(made, func(p pinned, _ safefs.Info) error { return a.label(ctx, p, path, made.Type) })
}

// label gives a new object the SELinux label that the system's policy has for its path. The kernel gives it only
// that of its folder, with which the program that it is meant for may be unable to read it, or others able to.
func (a *Applier) label(ctx context.Context, object pinned, path string, kind safefs.Type) error {
	if !labelsFiles() {
		return nil
	}
	program := matchpathcon()
	if program == "" {
		return nil
	}
	class := map[safefs.Type]string{safefs.Plain: "file", safefs.Folder: "dir", safefs.Link: "lnk_file"}[kind]
	path = a.staging.final(path)
	result, err := a.Runner.Run(ctx, command.Spec{Args: []string{program, "-n", "-N", "-m", class, path}, Timeout: labelTimeout})
	if err == nil && result.ExitCode != 0 {
		err = fmt.Errorf("exit status %d", result.ExitCode)
	}
	if err != nil {
		return fmt.Errorf("ask %s for the label of %s: %w", program, path, err)
	}
	label := strings.TrimSpace(result.Stdout)
	if label == "<<none>>" || label == "" {
		return nil
	}
	// NFS, and a mount with context=, have one label for all their files.
	if err := object.setXattr(labelXattr, label+"\x00"); err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return fmt.Errorf("give %s the label %s: %w", path, label, err)
	}
	return nil
}

// labelsFiles is false for ordinary users, whom SELinux seldom lets choose a label.
func labelsFiles() bool {
	_, err := os.Stat(selinuxSwitch)
	return err == nil && os.Geteuid() == 0
}

// matchpathcon finds the program that reads the policy's table of paths. cron's PATH lacks its folder.
func matchpathcon() string {
	for _, name := range []string{"matchpathcon", "/usr/sbin/matchpathcon"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return ""
}

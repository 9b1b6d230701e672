package apply

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/host/safefs"
)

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

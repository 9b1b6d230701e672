package envd

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"homeostat/internal/statedir"
)

// prepareFolders makes the folders. If root is starting a daemon on another user's state, the
// process becomes that user, who could otherwise not write the files afterwards.
func prepareFolders(dirs statedir.Dirs, logf func(string, ...any)) error {
	_, err := os.Lstat(dirs.Run)
	runIsNew := errors.Is(err, fs.ErrNotExist)
	if err := dirs.MakeForDaemon(); err != nil {
		return fmt.Errorf("%w; choose another folder with --state-dir", err)
	}
	info, err := os.Stat(dirs.Daemon)
	if err != nil {
		return err
	}
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok || os.Geteuid() != 0 || stat.Uid == 0 {
		return nil
	}
	uid, gid := int(stat.Uid), int(stat.Gid)
	if runIsNew {
		if err := os.Lchown(dirs.Run, uid, gid); err != nil {
			return err
		}
	}
	if err := errors.Join(syscall.Setgroups(nil), syscall.Setgid(gid), syscall.Setuid(uid)); err != nil {
		return fmt.Errorf("cannot become user %d, who owns %s: %w", uid, dirs.Daemon, err)
	}
	logf("running as user %d, who owns %s", uid, dirs.Daemon)
	return nil
}

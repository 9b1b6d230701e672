// Package trust says whether a file that can name commands, such as a policy or the settings, is safe from other users.
package trust

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

const maxLinks = 40

// Check refuses an absolute path whose file anyone but root and this user could change or
// replace. It follows the path as the kernel does, and tests every folder and link on the way, so
// what passes cannot be swapped before it is read.
func Check(path string) error {
	at, rest := "/", strings.Split(path, "/")
	for links := 0; len(rest) > 0; {
		next := filepath.Join(at, rest[0])
		rest = rest[1:]
		info, err := os.Lstat(next)
		if err != nil {
			return err
		}
		if err := checkWriters(next, info); err != nil {
			return fmt.Errorf("%s is not trusted: %w", path, err)
		}
		if info.Mode()&fs.ModeSymlink == 0 {
			at = next
			continue
		}
		target, err := os.Readlink(next)
		if err != nil {
			return err
		}
		if links++; links > maxLinks {
			return &fs.PathError{Op: "open", Path: path, Err: syscall.ELOOP}
		}
		if filepath.IsAbs(target) {
			at = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return nil
}

func checkWriters(path string, info fs.FileInfo) error {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return fmt.Errorf("%s has no known owner", path)
	}
	if owner := int(stat.Uid); owner != 0 && owner != os.Geteuid() {
		return fmt.Errorf("%s belongs to user %d, who can write to it; mend it with chown", path, owner)
	}
	// In a sticky folder, such as /tmp, others cannot replace what is not theirs.
	shielded := info.Mode()&fs.ModeSymlink != 0 || info.IsDir() && info.Mode()&fs.ModeSticky != 0
	if info.Mode()&0o022 != 0 && !shielded {
		return fmt.Errorf("others can write to %s (mode %04o); mend it with chmod go-w", path, info.Mode().Perm())
	}
	return nil
}

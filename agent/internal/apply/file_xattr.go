package apply

import (
	"bytes"
	"fmt"

	"golang.org/x/sys/unix"

	"homeostat/agent/internal/host/safefs"
)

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

package apply

import (
	"bytes"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	// maxXattrBytes is Linux's limit, for one value and for the list of names.
	maxXattrBytes = 64 << 10
	accessACL     = "system.posix_acl_access"
)

// copyXattrs gives a new file the extended attributes of the old, with its ACL and security label.
func copyXattrs(to, from int) error {
	names, err := listXattrs(from)
	if errors.Is(err, errors.ErrUnsupported) {
		return nil
	} else if err != nil {
		return fmt.Errorf("list the extended attributes: %w", err)
	}
	if !slices.Contains(names, accessACL) {
		// The folder's default ACL must not let in anyone whom the old file kept out. Mostly there is none.
		_ = unix.Fremovexattr(to, accessACL)
	}
	for _, name := range names {
		if name == "security.ima" || name == "security.evm" { // These vouch for the old content.
			continue
		}
		value, err := getXattr(from, name)
		if err == nil {
			if has, missing := getXattr(to, name); missing != nil || !bytes.Equal(has, value) {
				err = unix.Fsetxattr(to, name, value, 0)
			}
		}
		if err != nil {
			return fmt.Errorf("keep the extended attribute %s: %w", name, err)
		}
	}
	return nil
}

func getXattr(fd int, name string) ([]byte, error) {
	return sized(func(buffer []byte) (int, error) { return unix.Fgetxattr(fd, name, buffer) })
}

func listXattrs(fd int) ([]string, error) {
	list, err := sized(func(buffer []byte) (int, error) { return unix.Flistxattr(fd, buffer) })
	return xattrNames(list), err
}

// sized asks for the length first, since nearly every answer is empty.
func sized(get func([]byte) (int, error)) ([]byte, error) {
	n, err := get(nil)
	if err != nil || n == 0 {
		return nil, err
	}
	buffer := make([]byte, max(n, maxXattrBytes))
	if n, err = get(buffer); err != nil {
		return nil, err
	}
	return buffer[:n], nil
}

func xattrNames(list []byte) (names []string) {
	if runtime.GOOS != "freebsd" {
		return strings.FieldsFunc(string(list), func(c rune) bool { return c == 0 })
	}
	// FreeBSD puts a length before each name, and leaves out the namespace.
	for len(list) > 0 && int(list[0]) < len(list) {
		end := 1 + int(list[0])
		names, list = append(names, "user."+string(list[1:end])), list[end:]
	}
	return names
}

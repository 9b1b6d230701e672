package safefs

import (
	"errors"
	"fmt"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

// maxXattrBytes is Linux's limit, for one value and for the list of names.
const maxXattrBytes = 64 << 10

// Xattrs reads the extended attributes of an open object, among them its ACL and security label. The map
// is nil on a file system that has none.
func Xattrs(fd int) (map[string][]byte, error) {
	list, err := sized(func(buffer []byte) (int, error) { return unix.Flistxattr(fd, buffer) })
	if errors.Is(err, errors.ErrUnsupported) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("list the extended attributes: %w", err)
	}
	xattrs := map[string][]byte{}
	for _, name := range xattrNames(list) {
		value, err := sized(func(buffer []byte) (int, error) { return unix.Fgetxattr(fd, name, buffer) })
		if err != nil {
			return nil, fmt.Errorf("read the extended attribute %s: %w", name, err)
		}
		xattrs[name] = value
	}
	return xattrs, nil
}

// Xattrs reads those of a plain file or a folder.
func (e Entry) Xattrs() (map[string][]byte, error) {
	fd, err := e.openToRead(0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	return Xattrs(fd)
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

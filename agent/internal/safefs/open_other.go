//go:build !linux

package safefs

import (
	"errors"

	"golang.org/x/sys/unix"
)

const (
	searchOnly = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_CLOEXEC
	noAtime    = 0
)

func openWithoutLinks(string) (int, error) { return -1, errors.ErrUnsupported }

package control

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
)

const (
	socketName = "socket"
	// maxPath is what a socket's address holds on every supported system.
	maxPath = 103
)

// socketPath is where the socket of a folder is.
func socketPath(dir string) string { return filepath.Join(dir, socketName) }

// listen replaces any socket in dir, whose lock the caller must hold. Closing leaves the file.
func listen(dir string) (*net.UnixListener, error) {
	if err := os.Remove(socketPath(dir)); err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	listener, err := at(dir, func(address *net.UnixAddr) (*net.UnixListener, error) { return net.ListenUnix("unix", address) })
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false) // Its address may by then name another folder.
	if err := os.Chmod(socketPath(dir), 0o600); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

// dial connects to the daemon that owns dir.
func dial(dir string) (*net.UnixConn, error) {
	return at(dir, func(address *net.UnixAddr) (*net.UnixConn, error) { return net.DialUnix("unix", nil, address) })
}

// at calls use with the socket's address. A long path is reached through the open folder.
func at[T any](dir string, use func(*net.UnixAddr) (*T, error)) (*T, error) {
	path := socketPath(dir)
	if len(path) > maxPath {
		if runtime.GOOS != "linux" {
			return nil, fmt.Errorf("%s is too long for a socket; choose a shorter --state-dir", path)
		}
		folder, err := os.Open(dir)
		if err != nil {
			return nil, err
		}
		defer folder.Close()
		path = fmt.Sprintf("/proc/self/fd/%d/%s", folder.Fd(), socketName)
	}
	return use(&net.UnixAddr{Name: path, Net: "unix"})
}

package fleet

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"homeostat/agent/internal/state"
	"homeostat/internal/state/statedir"
)

func addressFile(dirs statedir.Dirs) string { return filepath.Join(dirs.Agent, "serve.address") }

func serverLockFile(dirs statedir.Dirs) string { return filepath.Join(dirs.Agent, "serve.lock") }

func lockServer(dirs statedir.Dirs) (*os.File, error) {
	if err := dirs.MakeForAgent(); err != nil {
		return nil, err
	}
	lock, err := state.Open(serverLockFile(dirs), os.O_RDWR|os.O_CREATE)
	if err != nil {
		return nil, err
	}
	for {
		err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			break
		}
		if serverRuns(dirs) {
			err = fmt.Errorf("another envagent serve is using %s; stop it, or send it SIGHUP to reload", dirs.Agent)
			break
		}
		time.Sleep(10 * time.Millisecond) // It was only a command, asking whether a server runs.
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	_ = os.Remove(addressFile(dirs)) // That of a server that was killed.
	return lock, nil
}

// serverRuns asks the kernel, since a server that was killed leaves its files behind.
func serverRuns(dirs statedir.Dirs) bool {
	lock, err := state.Open(serverLockFile(dirs), os.O_RDONLY)
	if err != nil {
		return false
	}
	defer lock.Close()
	return errors.Is(syscall.Flock(int(lock.Fd()), syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}

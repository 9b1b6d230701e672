package fleet

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"homeostat/agent/internal/state"
	"homeostat/internal/state/filelock"
	"homeostat/internal/state/statedir"
)

func addressFile(dirs statedir.Dirs) string { return filepath.Join(dirs.Agent, "serve.address") }

const serverLockName = "serve.lock"

func lockServer(dirs statedir.Dirs) (*os.File, error) {
	lock, err := state.LockFile(dirs, serverLockName, func(file filelock.File) error {
		if err := filelock.Try(file); !errors.Is(err, filelock.ErrHeld) {
			return err
		} else if filelock.Held(file) {
			return fmt.Errorf("another envagent serve is using %s; stop it, or send it SIGHUP to reload", dirs.Agent)
		}
		return filelock.Wait(file) // It was only a command, asking whether a server runs.
	})
	if err == nil {
		_ = os.Remove(addressFile(dirs)) // That of a server that was killed.
	}
	return lock, err
}

func serverRuns(dirs statedir.Dirs) bool {
	return state.IsLocked(filepath.Join(dirs.Agent, serverLockName))
}

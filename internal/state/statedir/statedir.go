// Package statedir says where envd and envagent keep their files.
package statedir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"

	"homeostat/internal/state/atomicfile"
)

const (
	// ServiceUser is the account that the installed daemon runs as.
	ServiceUser = "homeostat"
	// EnvVar names a folder to use when no --state-dir is given.
	EnvVar = "HOMEOSTAT_STATE_DIR"

	systemState = "/var/lib/homeostat"
	systemRun   = "/run/homeostat"
)

// Dirs are the state folders, as absolute paths. They need not exist yet.
type Dirs struct {
	// Daemon holds history, model and evidence, for the daemon's user only.
	Daemon string
	// Agent holds the agent's locks and records, for its user only.
	Agent string
	// Run holds the feed, for everyone to read.
	Run string
	// Fallback is the system's run folder when these are an ordinary user's defaults, and otherwise empty.
	Fallback string
}

// Resolve chooses this process's folders. flag is the value of --state-dir, or empty.
func Resolve(flag string) (Dirs, error) {
	return resolve(flag, os.Getenv, func() bool { return IsSystemUser(os.Geteuid()) })
}

func resolve(flag string, getenv func(string) string, system func() bool) (Dirs, error) {
	if flag == "" {
		flag = getenv(EnvVar)
	}
	if flag != "" {
		root, err := filepath.Abs(flag)
		if err != nil {
			return Dirs{}, fmt.Errorf("state folder %s: %w", flag, err)
		}
		return Under(root), nil
	}
	if system() {
		dirs := Under(systemState)
		dirs.Run = systemRun
		return dirs, nil
	}
	base := getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(base) { // The XDG specification has relative paths ignored.
		home, err := homeFolder(getenv)
		if err != nil {
			return Dirs{}, err
		}
		base = filepath.Join(home, ".local", "state")
	}
	dirs := Under(filepath.Join(base, "homeostat"))
	dirs.Fallback = systemRun
	return dirs, nil
}

// errNoHome means that an ordinary user has no default folders. They can still read the system's feed.
var errNoHome = errors.New("no home folder to keep state in; give --state-dir or set $" + EnvVar)

func homeFolder(getenv func(string) string) (string, error) {
	if home := getenv("HOME"); filepath.IsAbs(home) {
		return home, nil
	}
	if account, err := user.LookupId(strconv.Itoa(os.Geteuid())); err == nil && filepath.IsAbs(account.HomeDir) {
		return account.HomeDir, nil
	}
	return "", errNoHome
}

// Under puts all three folders below root, as --state-dir does.
func Under(root string) Dirs {
	return Dirs{
		Daemon: filepath.Join(root, "envd"),
		Agent:  filepath.Join(root, "agent"),
		Run:    filepath.Join(root, "run"),
	}
}

// IsSystemUser reports whether uid is root or the service user.
func IsSystemUser(uid int) bool {
	if uid == 0 {
		return true
	}
	account, err := user.Lookup(ServiceUser)
	return err == nil && account.Uid == strconv.Itoa(uid)
}

// Feeds lists the run folders that a reader tries, its own first.
func (d Dirs) Feeds() []string {
	if d.Fallback == "" {
		return []string{d.Run}
	}
	return []string{d.Run, d.Fallback}
}

// Feeds is Resolve for a process that only reads the feed, and so needs no home folder.
func Feeds(flag string) ([]string, error) {
	dirs, err := Resolve(flag)
	if errors.Is(err, errNoHome) {
		return []string{systemRun}, nil
	}
	if err != nil {
		return nil, err
	}
	return dirs.Feeds(), nil
}

// MakeForDaemon creates the daemon's private folder and the public run folder, whatever the umask.
// A state folder that it has to create is readable by all; one that exists keeps its permissions.
func (d Dirs) MakeForDaemon() error {
	if err := makeWithParents(d.Daemon, 0o700); err != nil {
		return err
	}
	// Root would not trust its own feed in a folder that it had given to an ordinary user.
	var parent syscall.Stat_t
	if syscall.Stat(filepath.Dir(d.Run), &parent) == nil && !IsSystemUser(int(parent.Uid)) {
		return atomicfile.MkdirAsSelf(d.Run, 0o755)
	}
	return makeWithParents(d.Run, 0o755)
}

// MakeForAgent creates the agent's private folder. A new one belongs to the caller wherever it lies,
// since root acts on what it finds there.
func (d Dirs) MakeForAgent() error {
	parent := filepath.Dir(d.Agent)
	if _, err := os.Stat(parent); errors.Is(err, fs.ErrNotExist) {
		if err := makeWithParents(parent, 0o755); err != nil {
			return err
		}
	}
	return atomicfile.MkdirAsSelf(d.Agent, 0o700)
}

func makeWithParents(path string, mode fs.FileMode) error {
	parent := filepath.Dir(path)
	if _, err := os.Stat(parent); errors.Is(err, fs.ErrNotExist) {
		if err := makeWithParents(parent, 0o755); err != nil {
			return err
		}
	}
	return atomicfile.Mkdir(path, mode)
}

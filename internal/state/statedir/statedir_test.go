package statedir

import (
	"io/fs"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFoldersFollowFlagThenEnvironmentThenUser(t *testing.T) {
	type env = map[string]string
	for name, c := range map[string]struct {
		flag   string
		env    env
		system bool
		daemon string
		feeds  []string
	}{
		"flag":         {"/f", env{EnvVar: "/e"}, true, "/f/envd", []string{"/f/run"}},
		"environment":  {"", env{EnvVar: "/e", "HOME": "/h"}, false, "/e/envd", []string{"/e/run"}},
		"system":       {"", env{"XDG_STATE_HOME": "/x"}, true, "/var/lib/homeostat/envd", []string{"/run/homeostat"}},
		"XDG":          {"", env{"XDG_STATE_HOME": "/x"}, false, "/x/homeostat/envd", []string{"/x/homeostat/run", "/run/homeostat"}},
		"relative XDG": {"", env{"XDG_STATE_HOME": "x", "HOME": "/h"}, false, "/h/.local/state/homeostat/envd", []string{"/h/.local/state/homeostat/run", "/run/homeostat"}},
	} {
		dirs, err := resolve(c.flag, func(key string) string { return c.env[key] }, func() bool { return c.system })
		require.NoError(t, err, name)
		assert.Equal(t, c.daemon, dirs.Daemon, name)
		assert.Equal(t, c.feeds, dirs.Feeds(), name)
	}
}

func TestOnlyTheDaemonsFolderIsPrivate(t *testing.T) {
	root := t.TempDir() + "/new/state"
	defer syscall.Umask(syscall.Umask(0o077))
	dirs := Under(root)
	require.NoError(t, dirs.MakeForDaemon())
	require.NoError(t, os.Chmod(dirs.Daemon, 0o755))
	require.NoError(t, dirs.MakeForDaemon())
	for path, want := range map[string]fs.FileMode{root: 0o755, dirs.Run: 0o755, dirs.Daemon: 0o700} {
		info, err := os.Stat(path)
		require.NoError(t, err)
		assert.Equal(t, want, info.Mode().Perm(), path)
	}
}

package packaging_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/internal/testutil/testenv"
)

func run(t *testing.T, argv ...string) string {
	t.Helper()
	output, err := exec.Command(argv[0], argv[1:]...).CombinedOutput()
	require.NoError(t, err, "%s", output)
	return string(output)
}

func filesUnder(t *testing.T, root string) (files []string) {
	t.Helper()
	require.NoError(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, strings.TrimPrefix(path, root))
		}
		return err
	}))
	return files
}

// Each part installs under a DESTDIR of its own, so the host is left alone even under root.
func TestInstall(t *testing.T) {
	testenv.NeedProgram(t, "gzip")
	bin, tree := testenv.BinDir(t, "envd", "envagent"), t.TempDir()
	run(t, "./stage", bin, bin, tree)
	install := func(t *testing.T, root, prefix string, args ...string) {
		run(t, append([]string{"env", "DESTDIR=" + root, "PREFIX=" + prefix, tree + "/install"}, args...)...)
	}

	t.Run("again and then removed, it keeps only the settings and the state", func(t *testing.T) {
		root := t.TempDir()
		install(t, root, "/opt/homeostat")
		assert.Contains(t, run(t, root+"/opt/homeostat/bin/envd", "--version"), ", commit ")
		require.NoError(t, os.WriteFile(root+"/etc/homeostat/envd.toml", []byte("# mine\n"), 0o644))
		require.NoError(t, os.MkdirAll(root+"/var/lib/homeostat/envd", 0o700))
		require.NoError(t, os.WriteFile(root+"/var/lib/homeostat/envd/checkpoint", nil, 0o600))
		install(t, root, "/opt/homeostat")
		install(t, root, "/opt/homeostat", "--remove")
		assert.Equal(t, []string{"/etc/homeostat/envd.toml", "/var/lib/homeostat/envd/checkpoint"}, filesUnder(t, root))
		assert.Equal(t, "# mine\n", run(t, "cat", root+"/etc/homeostat/envd.toml"))
	})

	t.Run("systemd accepts the units", func(t *testing.T) {
		analyze := testenv.NeedProgram(t, "systemd-analyze")
		// systemd checks that the programs are where the units say, so the prefix is made to lead there.
		root, prefix := t.TempDir(), filepath.Join(tree, "prefix")
		install(t, root, prefix)
		require.NoError(t, os.Symlink(root+prefix, prefix))
		units, err := filepath.Glob(prefix + "/lib/systemd/system/*")
		require.NoError(t, err)
		require.Len(t, units, 3)
		for _, unit := range units {
			assert.Empty(t, run(t, analyze, "verify", "--recursive-errors=yes", unit))
			assert.Contains(t, run(t, "cat", unit), prefix+"/bin/env")
		}
		run(t, "sed", "-i", "s/^Restart=/Restarts=/", units[0])
		assert.Error(t, exec.Command(analyze, "verify", "--recursive-errors=yes", units[0]).Run(), "a misspelt key should not pass")
	})

	t.Run("the manual pages have nested commands and their flags", func(t *testing.T) {
		man := testenv.NeedProgram(t, "man")
		for program, pattern := range map[string]string{
			"envd":     `(?s)envd run \[flags\].*--interval duration`,
			"envagent": `(?s)envagent fleet rollout start.*envagent when '.*--then-run`,
		} {
			page := run(t, "env", "LC_ALL=C", "MANWIDTH=200", man, "--warnings", "--local-file", tree+"/share/man/man1/"+program+".1.gz")
			assert.Regexp(t, pattern, page)
			assert.NotRegexp(t, `troff:|man-page`, page)
		}
	})

	t.Run("the settings are valid as shipped, and with every line in force", func(t *testing.T) {
		shipped := run(t, "cat", "envd.toml")
		require.NotRegexp(t, `(?m)^[^#\n]`, shipped)
		path := filepath.Join(t.TempDir(), "envd.toml")
		for _, text := range []string{shipped, regexp.MustCompile(`(?m)^#(\S)`).ReplaceAllString(shipped, "$1")} {
			require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
			run(t, bin+"/envd", "check-config", "--config", path)
		}
	})
}

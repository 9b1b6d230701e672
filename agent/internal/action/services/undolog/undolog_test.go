package undolog_test

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"homeostat/agent/internal/action/services/undolog"
	"homeostat/agent/internal/apply"
	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/state/backup"
	"homeostat/internal/state/statedir"
	"homeostat/internal/testutil/testenv"
)

func TestMain(m *testing.M) {
	// Each case syncs real files. -rapid.checks on the command line asks for more.
	if err := flag.Set("rapid.checks", "40"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func TestUndoRestoresAnyTreeAfterAnyChanges(t *testing.T) {
	top, applier := t.TempDir(), &apply.Applier{}
	submit := func(step plan.Step) plan.Result {
		if step.Err != nil {
			return plan.Result{Err: step.Err}
		}
		return applier.Apply(t.Context(), step.Changes)
	}
	rapid.Check(t, func(rt *rapid.T) {
		home, err := os.MkdirTemp(top, "")
		require.NoError(rt, err)
		root, dirs := home+"/tree", statedir.Under(home+"/state")
		require.NoError(rt, os.Mkdir(root, 0o755))
		for range rapid.IntRange(0, 4).Draw(rt, "objects") {
			submit(plan.Step{Changes: drawChange(rt, root)})
		}
		before := describe(rt, root)

		j, err := undolog.Open(dirs, safefs.FS{}, "web", false)
		require.NoError(rt, err)
		for range rapid.IntRange(1, 5).Draw(rt, "changes") {
			if changes := drawChange(rt, root); j.Note(changes) == nil {
				submit(plan.Step{Changes: changes}) // One that fails must do no harm either.
			}
		}

		j, err = undolog.Open(dirs, safefs.FS{}, "web", false) // As after a crash.
		require.NoError(rt, err)
		require.Equal(rt, before != describe(rt, root), j.Changed())
		require.True(rt, j.Undo(submit))
		require.Equal(rt, before, describe(rt, root))
		require.False(rt, j.Changed())
	})
}

// drawChange returns none for a path that leads through a file.
func drawChange(rt *rapid.T, root string) []plan.Change {
	paths := rapid.SampledFrom([]string{root + "/a", root + "/b\xff", root + "/a/c", root + "/a/c/d"})
	entry, err := safefs.FS{}.Lstat(paths.Draw(rt, "path"))
	if err != nil {
		return nil
	}
	access := plan.Access{Mode: rapid.SampledFrom([]uint32{0o700, 0o755}).Draw(rt, "mode"), UID: plan.Keep, GID: plan.Keep}
	text := rapid.SampledFrom([]string{"", "one", "two\x00"}).Draw(rt, "text")
	changes := []plan.Change{
		plan.Write{File: entry, Content: plan.Bytes(text), Access: access},
		plan.Mkdir{File: entry, Access: access},
		plan.Symlink{File: entry, Target: "/dev/null"},
		plan.Remove{File: entry},
		plan.SetAccess{File: entry, To: access},
		plan.Truncate{File: entry},
		plan.Rename{File: entry, To: paths.Draw(rt, "to")},
	}
	i := rapid.IntRange(0, len(changes)-1).Draw(rt, "kind")
	return changes[i : i+1]
}

func describe(rt *rapid.T, root string) string {
	var lines strings.Builder
	require.NoError(rt, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			content, _ := os.ReadFile(path)
			target, _ := os.Readlink(path)
			fmt.Fprintf(&lines, "%q %v %q %q\n", path, info.Mode(), content, target)
		}
		return err
	}))
	return lines.String()
}

func TestARemovedFileComesBackWithItsExtendedAttributes(t *testing.T) {
	home := t.TempDir()
	path, dirs := home+"/file", statedir.Under(home+"/state")
	require.NoError(t, os.WriteFile(path, []byte("old"), 0o600))
	if err := unix.Setxattr(path, "user.note", []byte("kept"), 0); err != nil {
		testenv.Unavailable(t, "no extended attributes: %v", err)
	}
	file, err := safefs.FS{}.Lstat(path)
	require.NoError(t, err)
	j, err := undolog.Open(dirs, safefs.FS{}, "web", false)
	require.NoError(t, err)
	applier, disable := &apply.Applier{Dirs: dirs}, []plan.Change{plan.SetAside{File: file, To: plan.Backup{Reason: backup.Disabled}}}
	require.NoError(t, j.Note(disable))
	require.NoError(t, applier.Apply(t.Context(), disable).Err)

	j, err = undolog.Open(dirs, safefs.FS{}, "web", false)
	require.NoError(t, err)
	require.True(t, j.Undo(func(step plan.Step) plan.Result { return applier.Apply(t.Context(), step.Changes) }))
	file, err = safefs.FS{}.Lstat(path)
	require.NoError(t, err)
	xattrs, err := file.Xattrs()
	require.NoError(t, err)
	require.Equal(t, "kept", string(xattrs["user.note"]))
}

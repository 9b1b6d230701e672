package revision_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/agent/internal/fleet/revision"
	"homeostat/agent/internal/fleet/revision/revisiontest"
	"homeostat/internal/state/statedir"
	"homeostat/internal/testutil/testenv"
)

func newHub(t *testing.T, windows ...string) *revisiontest.Hub {
	t.Helper()
	testenv.NeedProgram(t, "git")
	return revisiontest.New(t, statedir.Under(t.TempDir()), windows...)
}

func policy(text string) map[string]string { return map[string]string{"cfagent.conf": text} }

// served returns the text of a file as a host would get it.
func served(t *testing.T, store *revision.Store, host, name string) string {
	t.Helper()
	folder, err := store.Folder(host)
	require.NoError(t, err)
	data, err := os.ReadFile(filepath.Join(folder, name))
	require.NoError(t, err)
	return string(data)
}

func TestACommitIsServedByteForByte(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	hub := newHub(t)
	noise := make([]byte, 100_001)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	files := map[string]string{
		"cfagent.conf": "\uFEFFcontrol:\r\n", ".gitattributes": "secret export-ignore\nid export-subst\n", "secret": "s", "id": "$Format:%H$",
		"a b/é\"\\/noise": string(noise), "half utf-16": "\xff\xfe\x00\xd8a", "empty": "", "modules/probe": "#!/bin/sh\n",
	}
	hub.Commit(files)
	require.NoError(t, os.Chmod(hub.Repository+"/modules/probe", 0o700))
	require.NoError(t, os.Symlink("../cfagent.conf", hub.Repository+"/modules/link"))
	commit := hub.Commit(nil)
	require.NoError(t, os.WriteFile(hub.Repository+"/secret", []byte("not committed"), 0o600))
	hub.Switch("main")

	for name, text := range files {
		assert.Equal(t, text, served(t, hub.Store, "web1", name), name)
	}
	folder, err := hub.Store.Folder("web1")
	require.NoError(t, err)
	for name, mode := range map[string]string{"modules": "drwxr-xr-x", "modules/probe": "-rwxr-xr-x", "secret": "-rw-r--r--"} {
		info, err := os.Lstat(filepath.Join(folder, name))
		require.NoError(t, err)
		assert.Equal(t, mode, info.Mode().String())
	}
	stamp, found := revision.ReadStamp(folder)
	require.True(t, found)
	assert.Equal(t, commit, stamp.Commit)
	assert.True(t, stamp.Has("cfagent.conf", "control:\n"), "a policy is compared as it is read")
	assert.True(t, stamp.Has("modules/link", "control:\n"))
	assert.False(t, stamp.Has("secret", "control:\n"))
	assert.False(t, stamp.Has("local.cf", "files:\n"))
	for name, want := range map[string]bool{"secret": true, "modules/link": true, "modules/link/below": true, "modules/linked": false, "local.cf": false} {
		assert.Equal(t, want, stamp.Covers(name), name)
	}
}

func TestUnfitRevisionsAreRefused(t *testing.T) {
	hub := newHub(t)
	hub.Commit(map[string]string{"README": "nothing yet"})
	refused := func(name, want string) {
		t.Helper()
		_, err := hub.Store.Prepare(t.Context(), name)
		require.ErrorIs(t, err, revision.ErrUnfit)
		assert.ErrorContains(t, err, want)
	}
	refused("main", "no cfagent.conf")
	good := hub.Commit(policy("control:\n"))
	for _, name := range []string{"v9", "main..main", "main:cfagent.conf", "main^{tree}", "../..", strings.Repeat("0", 40)} {
		refused(name, "no such commit")
	}
	for _, name := range []string{"", "--all", "^main", "main\nmain"} {
		refused(name, "give a commit")
	}
	hub.Git("tag", "twice")
	hub.Git("branch", "twice")
	refused("twice", "more than one thing")

	object := func(text string) string {
		require.NoError(t, os.WriteFile(hub.Repository+"/object", []byte(text), 0o600))
		return hub.Git("hash-object", "-w", "object")
	}
	for entry, want := range map[string]string{
		"120000," + object("/etc/hostname") + ",out":     `the link "out" leads to nothing inside`,
		"120000," + object("../"+good+"/README") + ",up": `the link "up" leads to nothing inside`,
		"120000," + object("loop") + ",loop":             `the link "loop" leads to nothing inside`,
		"160000," + good + ",vendor":                     "is a submodule",
		"100644," + object("{}") + ",.revision":          "the hub writes .revision itself",
		"100644," + object("") + ",a\x1b[2J":             `"a\x1b[2J" is not a plain name`,
	} {
		hub.Git("read-tree", good)
		hub.Git("update-index", "--add", "--cacheinfo", entry)
		refused(hub.Git("commit-tree", "-m", "odd", hub.Git("write-tree")), want)
	}

	big := []string{"update-index", "--add"}
	mebibyte := object(strings.Repeat("x", 1<<20))
	for i := range 257 {
		big = append(big, "--cacheinfo", fmt.Sprintf("100644,%s,%d", mebibyte, i))
	}
	hub.Git("read-tree", good)
	hub.Git(big...)
	refused(hub.Git("commit-tree", "-m", "big", hub.Git("write-tree")), "over the limit of 10000 files and 256 MiB")

	hub.Store.Check = func(string) ([]string, error) { return nil, errors.New("a mistake") }
	refused(good, "a mistake")
	_, err := hub.Store.Folder("web1")
	require.ErrorIs(t, err, revision.ErrNoneLive)
	drafts, _ := filepath.Glob(hub.Store.Dirs.Agent + "/revisions/draft-*")
	assert.Empty(t, drafts)
}

func TestOnlyTheNamedRepositoryIsRead(t *testing.T) {
	hub := newHub(t)
	commit := hub.Commit(map[string]string{"cfagent.conf": "one", "inner/cfagent.conf": "two"})
	hub.Git("tag", "--annotate", "--message", "a tag is not a commit", "v1")
	bare := t.TempDir()
	hub.Git("clone", "--quiet", "--mirror", ".", bare)
	prepare := func(repository string) (revision.Revision, error) {
		require.NoError(t, hub.Store.Start(t.Context(), revision.Settings{Repository: repository}, func(string) {}))
		return hub.Store.Prepare(t.Context(), "v1")
	}
	t.Setenv("GIT_DIR", hub.Repository+"/.git")
	_, err := prepare(hub.Repository + "/inner")
	require.ErrorContains(t, err, "is not a git repository")
	r, err := prepare(bare)
	require.NoError(t, err)
	assert.Equal(t, revision.Revision{Commit: commit, Subject: "Change 1"}, r)
	_, err = prepare("")
	require.ErrorIs(t, err, revision.ErrNoHub)
	t.Setenv("PATH", t.TempDir())
	_, err = prepare(bare)
	require.ErrorContains(t, err, "needs the program git")
}

func TestServingAndGoingBackNeedNoRepository(t *testing.T) {
	hub := newHub(t)
	first := hub.Commit(policy("one"))
	hub.Switch("main")
	hub.Commit(policy("two"))
	assert.Equal(t, "one", served(t, hub.Store, "web1", "cfagent.conf"), "a new commit reaches nobody by itself")
	hub.Switch("main")
	require.NoError(t, os.RemoveAll(hub.Repository))
	assert.Equal(t, "two", served(t, hub.Store, "web1", "cfagent.conf"))
	hub.Switch(first)
	assert.Equal(t, "one", served(t, hub.Store, "web1", "cfagent.conf"))
}

func TestALostOrAlteredCopyIsWrittenOutAgain(t *testing.T) {
	hub := newHub(t)
	hub.Commit(policy("one"))
	hub.Switch("main")
	folder, err := hub.Store.Folder("web1")
	require.NoError(t, err)
	restart := func() {
		var said []string
		require.NoError(t, hub.Store.Start(t.Context(), revision.Settings{Repository: hub.Repository}, func(m string) { said = append(said, m) }))
		assert.Equal(t, []string{folder + " is missing or damaged, and is written out again"}, said)
		assert.Equal(t, "one", served(t, hub.Store, "web1", "cfagent.conf"))
	}
	require.NoError(t, os.WriteFile(folder+"/cfagent.conf", []byte("1ne"), 0o644))
	restart()
	require.NoError(t, os.RemoveAll(folder))
	_, err = hub.Store.Folder("web1")
	require.ErrorContains(t, err, "lost its copy")
	restart()
}

func TestOldCopiesArePruned(t *testing.T) {
	hub := newHub(t)
	first := hub.Commit(policy("one"))
	hub.Switch("main")
	trees := hub.Store.Dirs.Agent + "/revisions/"
	for i := range 15 {
		spare, old := trees+fmt.Sprintf("%040d", i), time.Now().Add(-time.Duration(i+2)*time.Hour)
		if i == 14 {
			spare = trees + "draft-left-by-a-crash"
		}
		require.NoError(t, os.Mkdir(spare, 0o700))
		require.NoError(t, os.Chtimes(spare, old, old))
	}
	require.NoError(t, os.Chtimes(trees+first, time.Unix(1, 0), time.Unix(1, 0)))
	hub.Commit(policy("two"))
	hub.Switch("main")
	left, err := os.ReadDir(trees)
	require.NoError(t, err)
	assert.Len(t, left, 11, "the live one, the one before, and the spares that the new one left room for")
	assert.DirExists(t, trees+first)
	assert.DirExists(t, trees+fmt.Sprintf("%040d", 0))
}

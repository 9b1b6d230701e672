package atomicfile_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/internal/state/atomicfile"
	"homeostat/internal/testutil/testenv"
)

const otherUser = 54321

func TestReadersSeeOnlyWholeFiles(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	versions := []string{strings.Repeat("a", 100_000), strings.Repeat("b", 50_000)}
	require.NoError(t, atomicfile.Write(path, []byte(versions[0]), 0o600))
	var writers sync.WaitGroup
	for _, version := range versions {
		writers.Go(func() {
			for range 30 {
				assert.NoError(t, atomicfile.Replace(path, []byte(version), 0o600))
			}
		})
	}
	for range 200 {
		data, _ := os.ReadFile(path)
		assert.True(t, string(data) == versions[0] || string(data) == versions[1], "read %d bytes", len(data))
	}
	writers.Wait()
}

func TestModeIgnoresTheUmask(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "run")
	defer syscall.Umask(syscall.Umask(0o077))
	require.NoError(t, atomicfile.Mkdir(dir, 0o755))
	require.NoError(t, atomicfile.Write(dir+"/file", nil, 0o644))
	assert.Equal(t, fs.FileMode(0o755), stat(t, dir).Mode().Perm())
	assert.Equal(t, fs.FileMode(0o644), stat(t, dir+"/file").Mode().Perm())
}

func TestFailedWriteNamesThePathAndLeavesNoDraft(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(dir+"/taken", 0o700))
	require.ErrorContains(t, atomicfile.Write(dir+"/taken", []byte("x"), 0o600), dir+"/taken")
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Len(t, entries, 1)
	assert.ErrorIs(t, atomicfile.Write(dir+"/no/file", nil, 0o600), fs.ErrNotExist)
}

func TestNextWriteRemovesTheDraftOfAKilledWriterButNotOfALivingOne(t *testing.T) {
	dir := t.TempDir()
	draft, err := os.Create(dir + "/.file.tmp")
	require.NoError(t, err)
	require.NoError(t, syscall.Flock(int(draft.Fd()), syscall.LOCK_EX))
	require.NoError(t, atomicfile.Write(dir+"/file", []byte("first"), 0o600))
	assert.FileExists(t, draft.Name())

	require.NoError(t, draft.Close())
	require.NoError(t, atomicfile.Write(dir+"/file", []byte("second"), 0o600))
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Len(t, entries, 1)
}

func TestLinkInTheDraftsPlaceIsNotWrittenThrough(t *testing.T) {
	for _, link := range []func(string, string) error{os.Link, os.Symlink} {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(dir+"/other", []byte("kept"), 0o600))
		require.NoError(t, link(dir+"/other", dir+"/.file.tmp"))
		require.NoError(t, atomicfile.Write(dir+"/file", []byte("new"), 0o600))
		data, err := os.ReadFile(dir + "/other")
		require.NoError(t, err)
		assert.Equal(t, "kept", string(data))
	}
}

func TestRootLeavesFilesToTheFoldersOwner(t *testing.T) {
	testenv.NeedRoot(t)
	dir := t.TempDir()
	require.NoError(t, os.Chown(dir, otherUser, otherUser))
	require.NoError(t, atomicfile.Mkdir(dir+"/sub", 0o700))
	require.NoError(t, atomicfile.Write(dir+"/sub/file", nil, 0o600))
	assert.EqualValues(t, otherUser, stat(t, dir+"/sub/file").Sys().(*syscall.Stat_t).Uid)
}

func TestRootFollowsOnlyItsOwnLinks(t *testing.T) {
	testenv.NeedRoot(t)
	dir, private := t.TempDir(), t.TempDir()
	require.NoError(t, os.WriteFile(private+"/file", []byte("kept"), 0o600))
	for name, target := range map[string]string{"/file": private + "/file", "/folder": private} {
		require.NoError(t, os.Symlink(target, dir+name))
		require.NoError(t, os.Lchown(dir+name, otherUser, otherUser))
	}
	require.NoError(t, atomicfile.Write(dir+"/file", []byte("new"), 0o600))
	require.ErrorContains(t, atomicfile.Write(dir+"/folder/file", []byte("new"), 0o600), "is a link")
	require.ErrorContains(t, atomicfile.Mkdir(dir+"/folder", 0o777), "is a link")
	data, err := os.ReadFile(private + "/file")
	require.NoError(t, err)
	assert.Equal(t, "kept", string(data))

	require.NoError(t, os.Symlink(private, dir+"/roots"))
	require.NoError(t, atomicfile.Write(dir+"/roots/other", nil, 0o600))
	assert.FileExists(t, private+"/other")
}

func stat(t *testing.T, path string) fs.FileInfo {
	t.Helper()
	info, err := os.Stat(path)
	require.NoError(t, err)
	return info
}

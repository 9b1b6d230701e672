package safefs_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"homeostat/agent/internal/host/safefs"
	"homeostat/internal/testutil/testenv"
)

const stranger = 4242

func tree(t *testing.T) (safefs.FS, string) {
	root := t.TempDir()
	require.NoError(t, os.MkdirAll(root+"/etc/sub", 0o755))
	require.NoError(t, os.Mkdir(root+"/open", 0o755))
	require.NoError(t, os.WriteFile(root+"/etc/secret", []byte("secret"), 0o600))
	return safefs.FS{Root: root}, root
}

func TestPathsResolveAsTheKernelResolvesThem(t *testing.T) {
	_, root := tree(t)
	for name, target := range map[string]string{"up": "..", "abs": root + "/etc/sub", "rel": "../etc/secret", "chain": "abs/", "loop": "loop"} {
		require.NoError(t, os.Symlink(target, root+"/open/"+name))
	}
	names := rapid.SampledFrom([]string{"open", "etc", "sub", "secret", "up", "abs", "rel", "chain", "loop", "..", "none"})
	rapid.Check(t, func(t *rapid.T) {
		path := root + "/open/" + strings.Join(rapid.SliceOfN(names, 1, 4).Draw(t, "names"), "/")
		e, err := safefs.FS{}.Stat(path)
		want, wantErr := filepath.EvalSymlinks(path)
		if assert.Equal(t, wantErr == nil, err == nil && e.Exists(), "%v, %v", err, wantErr) && wantErr == nil {
			assert.Equal(t, want, e.Path)
		}
	})
}

func TestLinksStayBelowTheRoot(t *testing.T) {
	fs, root := tree(t)
	require.NoError(t, os.Symlink("/../../etc", root+"/open/link"))
	e, err := fs.Stat("/open/link/new/file")
	require.NoError(t, err)
	assert.Equal(t, safefs.Entry{FS: fs, Path: "/etc/new/file", Alias: "/open/link/new/file"}, e)
}

func TestOnlyLinksThatNobodyElseCouldPlantAreFollowed(t *testing.T) {
	testenv.NeedRoot(t)
	for name, c := range map[string]struct {
		linkOwner, folderOwner int
		folderMode             uint32
		followed               bool
	}{
		"root's own":            {0, 0, 0o755, true},
		"in a sticky folder":    {0, 0, 0o1777, true},
		"a user's link":         {stranger, 0, 0o1777, false},
		"in a user's folder":    {0, stranger, 0o755, false},
		"in a folder for all":   {0, 0, 0o777, false},
		"in a folder for group": {0, 0, 0o775, false},
	} {
		t.Run(name, func(t *testing.T) {
			fs, root := tree(t)
			require.NoError(t, os.Symlink("../etc", root+"/open/link"))
			require.NoError(t, os.Lchown(root+"/open/link", c.linkOwner, 0))
			require.NoError(t, os.Chown(root+"/open", c.folderOwner, stranger))
			require.NoError(t, syscall.Chmod(root+"/open", c.folderMode))
			if e, err := fs.Lstat("/open/link/secret"); c.followed {
				assert.Equal(t, "/etc/secret", e.Path)
			} else {
				assert.ErrorIs(t, err, safefs.ErrUntrusted)
			}
		})
	}
}

func TestPlantedHardLinksAreNotRead(t *testing.T) {
	fs, root := tree(t)
	require.NoError(t, os.Link(root+"/etc/secret", root+"/open/mine"))
	require.NoError(t, os.Chmod(root+"/open", 0o777))
	planted, _ := fs.Lstat("/open/mine")
	_, err := planted.Read(100)
	require.ErrorIs(t, err, safefs.ErrUntrusted)
	original, _ := fs.Lstat("/etc/secret")
	data, err := original.Read(6)
	require.NoError(t, err)
	assert.Equal(t, "secret", string(data))
	_, err = original.Read(5)
	assert.ErrorIs(t, err, safefs.ErrTooLarge)
}

func TestAPipeInAFilesPlaceDoesNotBlock(t *testing.T) {
	fs, root := tree(t)
	e, _ := fs.Lstat("/etc/secret")
	require.NoError(t, os.Remove(root+e.Path))
	require.NoError(t, syscall.Mkfifo(root+e.Path, 0o600))
	_, err := e.Read(100)
	assert.ErrorIs(t, err, safefs.ErrChanged)
}

func TestEachSeesEveryNameWhileTheyAreRemoved(t *testing.T) {
	fs, root := tree(t)
	const count = 5000
	for i := range count {
		require.NoError(t, os.Link(root+"/etc/secret", fmt.Sprint(root, "/open/", i)))
	}
	folder, _ := fs.Stat("/open")
	seen := 0
	require.NoError(t, folder.Each(func(child safefs.Entry, _ error) error {
		seen++
		return os.Remove(root + child.Path)
	}))
	assert.Equal(t, count, seen)
}

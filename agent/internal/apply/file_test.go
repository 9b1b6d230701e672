package apply

import (
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/state/backup"
)

// site is a temporary folder with a file, d/f, and another that no change may reach, safe/f.
type site struct {
	*testing.T
	root string
}

func newSite(t *testing.T) site {
	root, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	s := site{t, root}
	for _, folder := range []string{"d", "safe"} {
		require.NoError(t, os.Mkdir(s.path(folder), 0o755))
		require.NoError(t, os.WriteFile(s.path(folder+"/f"), []byte("old"), 0o600))
	}
	return s
}

func (s site) path(name string) string { return filepath.Join(s.root, name) }

func (s site) entry(name string) safefs.Entry {
	e, err := safefs.FS{}.Lstat(s.path(name))
	require.NoError(s, err)
	return e
}

func (s site) text(name string) string {
	data, err := s.entry(name).Read(1 << 20)
	require.NoError(s, err)
	return string(data)
}

func (s site) names(folder string) (names []string) {
	require.NoError(s, s.entry(folder).Each(func(e safefs.Entry, err error) error {
		names = append(names, e.Name())
		return err
	}))
	return names
}

func (s site) apply(c plan.FileChange) error { return new(Applier).file(s.Context(), c) }

func (s site) rewrite(name string) plan.Write {
	e := s.entry(name)
	return plan.Write{File: e, Content: plan.Bytes("new"), Access: plan.AccessOf(e), Backup: plan.Backup{Reason: backup.Replaced, Path: e.Path + ".saved"}}
}

func (s site) everyChange() map[string]plan.FileChange {
	e, open := s.entry("d/f"), plan.Access{Mode: 0o777, UID: plan.Keep, GID: plan.Keep}
	return map[string]plan.FileChange{
		"access": plan.SetAccess{File: e, To: open}, "write": s.rewrite("d/f"), "truncate": plan.Truncate{File: e},
		"touch": plan.Touch{File: e}, "compress": plan.Compress{File: e}, "remove": plan.Remove{File: e},
		"rename": plan.Rename{File: e, To: s.path("moved")}, "symlink": plan.Symlink{File: e, Target: "x"},
		"set aside": plan.SetAside{File: e, To: plan.Backup{Reason: backup.Disabled, Path: s.path("moved")}},
		"hard link": plan.HardLink{File: s.entry("other"), Target: e},
	}
}

// Field report 27.
func TestASwapBetweenPlanAndApplyReachesNothing(t *testing.T) {
	swaps := map[string]func(s site) error{
		"file for link": func(s site) error {
			return errors.Join(os.Remove(s.path("d/f")), os.Symlink("../safe/f", s.path("d/f")))
		},
		"file for hard link": func(s site) error {
			return errors.Join(os.Remove(s.path("d/f")), os.Link(s.path("safe/f"), s.path("d/f")))
		},
		"folder for link": func(s site) error {
			return errors.Join(os.Rename(s.path("d"), s.path("away")), os.Symlink("safe", s.path("d")))
		},
	}
	for swapName, swap := range swaps {
		for name := range newSite(t).everyChange() {
			t.Run(swapName+"/"+name, func(t *testing.T) {
				s := newSite(t)
				change := s.everyChange()[name]
				require.NoError(t, swap(s))
				before := s.entry("safe/f")
				require.ErrorIs(t, s.apply(change), safefs.ErrChanged)
				assert.Equal(t, before, s.entry("safe/f"))
				assert.Equal(t, []string{"f"}, s.names("safe"))
			})
		}
	}
}

func TestAPlantedHardLinkIsNotAltered(t *testing.T) {
	s := newSite(t)
	require.NoError(t, errors.Join(os.Remove(s.path("d/f")), os.Link(s.path("safe/f"), s.path("d/f")), os.Chmod(s.path("d"), 0o777)))
	before := s.entry("safe/f")
	for _, name := range []string{"access", "write", "truncate", "touch", "compress", "hard link"} {
		require.ErrorIs(t, s.apply(s.everyChange()[name]), safefs.ErrUntrusted, name)
	}
	assert.Equal(t, before, s.entry("safe/f"))
}

func TestABackupReplacesALinkInItsPlace(t *testing.T) {
	s := newSite(t)
	require.NoError(t, errors.Join(os.WriteFile(s.path("d/f"), []byte("mine"), 0), os.Symlink("../safe/f", s.path("d/f.saved"))))
	require.NoError(t, s.apply(s.rewrite("d/f")))
	assert.Equal(t, []string{"new", "mine", "old"}, []string{s.text("d/f"), s.text("d/f.saved"), s.text("safe/f")})
	assert.Equal(t, []string{"f", "f.saved"}, s.names("d"))
}

func TestAnotherWritersWorkIsNotLost(t *testing.T) {
	s := newSite(t)
	write, compress := s.rewrite("d/f"), plan.Compress{File: s.entry("d/f")}
	require.NoError(t, os.WriteFile(s.path("d/f"), []byte("theirs"), 0))
	require.ErrorIs(t, s.apply(write), safefs.ErrChanged)
	require.ErrorIs(t, s.apply(compress), safefs.ErrChanged)
	assert.Equal(t, "theirs", s.text("d/f"))
	assert.False(t, s.entry("d/f.gz").Exists())
}

type brokenContent struct{}

func (brokenContent) Open() (io.ReadCloser, error) {
	return io.NopCloser(iotest.ErrReader(io.ErrUnexpectedEOF)), nil
}

func TestAFailedWriteLeavesNothingBehind(t *testing.T) {
	s := newSite(t)
	write := s.rewrite("d/f")
	write.Content = brokenContent{}
	require.ErrorIs(t, s.apply(write), io.ErrUnexpectedEOF)
	assert.Equal(t, "old", s.text("d/f"))
	assert.Equal(t, []string{"f"}, s.names("d"))
}

func TestMissingFoldersAreMadeAndARepositoryIsPrivate(t *testing.T) {
	s := newSite(t)
	require.NoError(t, s.apply(plan.Symlink{File: s.entry("a/b/link"), Target: "x"}))
	write := s.rewrite("d/f")
	write.Backup.Path = plan.BackupPath(s.path("repository"), "/d/f.saved")
	require.NoError(t, s.apply(write))
	assert.Equal(t, []uint32{0o755, 0o755, 0o700}, []uint32{s.entry("a").Mode, s.entry("a/b").Mode, s.entry("repository").Mode})
	assert.Equal(t, "old", s.text("repository/_d_f.saved"))
}

func TestCompressKeepsContentAccessAndTime(t *testing.T) {
	s := newSite(t)
	before := s.entry("d/f")
	require.NoError(t, s.apply(plan.Compress{File: before}))
	assert.Equal(t, []string{"f.gz"}, s.names("d"))
	after := s.entry("d/f.gz")
	assert.Equal(t, []any{plan.AccessOf(before), before.Mtime}, []any{plan.AccessOf(after), after.Mtime})
	file, err := after.Open()
	require.NoError(t, err)
	defer file.Close()
	unpacked, err := gzip.NewReader(file)
	require.NoError(t, err)
	require.NoError(t, iotest.TestReader(unpacked, []byte("old")))
}

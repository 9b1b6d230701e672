package state

import (
	"io/fs"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/internal/state/statedir"
	"homeostat/internal/state/statefile"
)

func TestFile(t *testing.T) {
	f := File[string]{Dirs: statedir.Under(t.TempDir() + "/new"), Name: "note.json", Version: 1, MaxBytes: 100}
	_, err := f.Read()
	require.ErrorIs(t, err, fs.ErrNotExist)
	require.NoError(t, f.Write("kept"))
	require.ErrorContains(t, f.Write(strings.Repeat("x", 100)), "limit of 100 bytes")
	got, err := f.Read()
	require.NoError(t, err)
	assert.Equal(t, "kept", got)

	for _, text := range []string{"", "null", "{}", `{"version":1}`, `{"version":1,"content":7}`, strings.Repeat(" ", 200) + "{}"} {
		require.NoError(t, os.WriteFile(f.Path(), []byte(text), 0o600))
		_, err = f.Read()
		require.ErrorIs(t, err, statefile.ErrDamaged, text)
		require.NoError(t, f.Write("mended"))
	}

	require.NoError(t, os.WriteFile(f.Path(), []byte(`{"version":2,"content":[]}`), 0o600))
	require.ErrorIs(t, f.Write("older"), statefile.ErrNewer)
	_, err = f.Read()
	require.ErrorIs(t, err, statefile.ErrNewer)
}

func TestOpenRefusesWhatIsNotAPlainFile(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("other", nil, 0o600))
	require.NoError(t, os.Symlink("other", "soft"))
	require.NoError(t, os.Link("other", "hard"))
	require.NoError(t, syscall.Mkfifo("pipe", 0o600))
	for _, name := range []string{"soft", "hard", "pipe"} {
		_, err := statefile.Open(name, os.O_RDWR)
		assert.Error(t, err, name)
	}
}

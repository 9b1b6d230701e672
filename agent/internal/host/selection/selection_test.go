package selection

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/agent/internal/host/safefs"
)

func TestPatternsMatchTheEndOfAPath(t *testing.T) {
	for pattern, want := range map[string]bool{
		"*.log": true, ".a.log": true, "[!b]a*": true, "app/*.log": true, "/var/app/.a.log": true, "/var/*/*": true,
		"app": false, "/app/*.log": false, "var/*.log": false, "[": false, "x/y/var/app/*": false,
	} {
		assert.Equal(t, want, matchesAny([]string{pattern}, "/var/app/.a.log"), pattern)
	}
}

func TestGlob(t *testing.T) {
	root := t.TempDir()
	for _, path := range []string{"/home/b/.ssh", "/home/a/.ssh", "/home/c", "/home/[x]"} {
		require.NoError(t, os.MkdirAll(root+path, 0o755))
	}
	require.NoError(t, os.WriteFile(root+"/home/file", nil, 0o600))
	require.NoError(t, os.Symlink("a", root+"/home/planted"))
	require.NoError(t, os.Chmod(root+"/home", 0o777))
	for pattern, want := range map[string][]string{
		"/home/*/.ssh": {"/home/a/.ssh", "/home/b/.ssh"}, "/home/[x]": {"/home/[x]"}, "/none/*": nil, "/none": {"/none"},
	} {
		paths, err := Glob(safefs.FS{Root: root}, pattern)
		require.NoError(t, err)
		assert.Equal(t, want, paths, pattern)
	}
	_, err := Glob(safefs.FS{Root: root}, "/home/planted/*")
	assert.ErrorIs(t, err, safefs.ErrUntrusted)
}

func TestQuantities(t *testing.T) {
	now := time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC)
	for text, want := range map[string]string{
		"now": "2026-03-10 12:00:00", "date(2000,1,2, 3,4,5)": "2000-01-02 03:04:05", "tminus(1,0,0,2,30,0)": "2025-03-10 09:30:00",
	} {
		moment, ok := ParseMoment(text)
		require.True(t, ok, text)
		assert.Equal(t, want, moment(now).Format(time.DateTime))
	}
	for _, text := range []string{"", "date(2026,2,30,0,0,0)", "tminus(1)", "tminus(0,0,-1,0,0,0)", "when(1,1,1,1,1,1)"} {
		_, ok := ParseMoment(text)
		assert.False(t, ok, text)
	}
	for text, want := range map[string]int64{"3": 3072, "3b": 3, "50MB": 50 << 20, "1.5g": 3 << 29} {
		size, ok := ParseSize(text, 1024)
		assert.True(t, ok && size == want, text)
	}
	for _, text := range []string{"", "k", "-1", "5x", "5mx", "99999999999t"} {
		_, ok := ParseSize(text, 1)
		assert.False(t, ok, text)
	}
}

package web_test

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/internal/testutil/testenv"
)

// All that needs a demo shares this one, since its history takes seconds to make.
func TestTheDemo(t *testing.T) {
	t.Parallel()
	bin, scratch := testenv.BinDir(t, "envd", "envagent"), t.TempDir()
	zone, change := zoneWithAChange(t)
	demo := start(t, []string{"TMPDIR=" + scratch, "TZ=" + zone}, bin+"/envd", "demo")
	link := demo.link()
	t.Cleanup(func() {
		demo.stop()
		left, err := os.ReadDir(scratch)
		require.NoError(t, err)
		assert.Empty(t, left, "the demo must remove its state")
	})
	t.Run("is watched by Prometheus", func(t *testing.T) {
		t.Parallel()
		isWatchedInAFleet(t, link)
	})
	t.Run("shows the flood in a browser", func(t *testing.T) {
		t.Parallel()
		showsTheFlood(t, link)
	})

	t.Run("looks back in a browser", func(t *testing.T) {
		t.Parallel()
		state, err := filepath.Glob(filepath.Join(scratch, "*"))
		require.NoError(t, err)
		looksBack(t, link, func(args ...string) string { return output(t, bin+"/envd", append(args, "--state-dir", state[0])...) })
		crossesAChangeOfClocks(t, link, change)
	})

	demo.await("Ctrl-C")
	commands := 0
	for line := range strings.Lines(demo.log()) {
		if !strings.HasPrefix(line, "  ") {
			continue
		}
		commands++
		if strings.Contains(line, " graph ") {
			path := output(t, "sh", "-c", strings.TrimSpace(line)+" --kind overview --format svg")
			picture, err := os.ReadFile(strings.TrimSpace(path))
			require.NoError(t, err)
			assert.Contains(t, string(picture), "demo (simulated)", "pictures must not bear the real host's name")
		} else if text := output(t, "sh", "-c", line); strings.Contains(line, " status ") || strings.Contains(line, " show ") {
			assert.Contains(t, text, "simulated", line)
		}
	}
	assert.Equal(t, 5, commands)
}

// zoneWithAChange writes a zone's file, in which clocks went from UTC to an hour ahead on a Sunday two or three weeks ago.
func zoneWithAChange(t *testing.T) (path string, change time.Time) {
	today := time.Now().UTC().Truncate(24 * time.Hour)
	change = today.AddDate(0, 0, -14-int(today.Weekday())).Add(2 * time.Hour)
	file := append([]byte("TZif"), make([]byte, 16)...)
	for _, n := range []uint32{0, 0, 0, 1, 2, 8, uint32(change.Unix())} { // One change, two kinds of time, and eight bytes of names.
		file = binary.BigEndian.AppendUint32(file, n)
	}
	file = append(file, "\x01"+"\x00\x00\x00\x00\x00\x00"+"\x00\x00\x0e\x10\x01\x04"+"AAA\x00BBB\x00"...)
	path = filepath.Join(t.TempDir(), "zone")
	require.NoError(t, os.WriteFile(path, file, 0o600))
	return path, change
}

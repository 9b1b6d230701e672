package web_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/internal/testutil/testenv"
)

// All that needs a demo shares this one, since its history takes seconds to make.
func TestTheDemo(t *testing.T) {
	t.Parallel()
	bin, scratch := testenv.BinDir(t, "envd", "envagent"), t.TempDir()
	demo := start(t, []string{"TMPDIR=" + scratch}, bin+"/envd", "demo")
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

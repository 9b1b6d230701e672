package examples_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/internal/testutil/testenv"
)

// typed is a command of a console block, and the output that the page shows for it.
type typed struct{ command, shown string }

// A guide's console blocks are one session of a shell, with "..." for any output. What needs an installed host, or the
// demo's long history, is in other blocks, whose commands, settings and policies are only checked.
func TestGuidesWorkAsShown(t *testing.T) {
	t.Parallel()
	replayed := 0
	for _, p := range manual(t) {
		if strings.Contains(p.path, "/guides/") && slices.ContainsFunc(p.blocks, func(b block) bool { return b.language == "console" }) {
			t.Run(filepath.Base(p.path), func(t *testing.T) { replay(t, p) })
			replayed++
		}
	}
	assert.NotZero(t, replayed)
}

func replay(t *testing.T, p page) {
	t.Parallel()
	const prompt = "\x1e"
	var session []typed
	script := "set -e\n"
	for _, b := range p.blocks {
		if b.file != "" {
			script += fmt.Sprintf("cat >%s <<'EOF'\n%sEOF\n", b.file, b.text)
		}
		if b.language == "console" {
			for _, turn := range strings.Split("\n"+b.text, "\n$ ")[1:] {
				command, shown, _ := strings.Cut(turn, "\n")
				session = append(session, typed{command, shown})
				script += fmt.Sprintf("printf '%s'\n%s\n", prompt, command)
			}
		}
	}
	require.NotEmpty(t, session)

	h := newHost(t)
	log, err := os.Create(h.dir + "/terminal") // A pipe would be held open by a daemon that a failure leaves behind.
	require.NoError(t, err)
	defer log.Close()
	shell := h.command("/bin/sh", "-c", script+"wait\n")
	shell.Env = append(shell.Env, "TMPDIR="+h.dir, "PATH="+testenv.BinDir(t, "envd", "envagent")+":/usr/bin:/bin")
	shell.Stdout, shell.Stderr, shell.SysProcAttr = log, log, &syscall.SysProcAttr{Setpgid: true}
	require.NoError(t, shell.Start())
	// A guide may wait for something that never comes.
	timeout := time.AfterFunc(5*time.Minute, func() { _ = shell.Process.Kill() })
	defer timeout.Stop()
	if err := shell.Wait(); err != nil {
		_ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL)
		require.NoError(t, err, h.read("terminal"))
	}

	outputs := strings.Split(h.read("terminal"), prompt)[1:]
	require.Len(t, outputs, len(session))
	for i, turn := range session {
		if turn.shown != "" {
			pattern := strings.ReplaceAll(regexp.QuoteMeta(squeeze(turn.shown)), `\.\.\.`, ".*")
			assert.Regexp(t, "^"+strings.NewReplacer(" .*", ".*", ".* ", ".*").Replace(pattern)+"$", squeeze(outputs[i]), turn.command)
		}
	}
}

// squeeze makes each run of white space one blank, since the width of columns goes by the host.
func squeeze(text string) string { return strings.Join(strings.Fields(text), " ") }

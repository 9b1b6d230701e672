package runlog

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/agent/internal/fleet/revision"
	"homeostat/internal/testutil/testenv"
)

func TestARevisionIsTheCommitOnlyWhileTheTextsAreItsOwn(t *testing.T) {
	top := t.TempDir()
	git := func(args ...string) string {
		cmd := exec.CommandContext(t.Context(), testenv.NeedProgram(t, "git"), append([]string{"-c", "user.name=t", "-c", "user.email=t@example.org"}, args...)...)
		cmd.Dir, cmd.Env = top, []string{"HOME=" + top}
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", output)
		return strings.TrimSpace(string(output))
	}
	main, imported := top+"/my inputs/site.cf", top+"/my inputs/cf.web"
	require.NoError(t, os.Mkdir(top+"/my inputs", 0o755))
	require.NoError(t, os.WriteFile(main, []byte("\uFEFFmain\r\n"), 0o644))
	require.NoError(t, os.WriteFile(imported, nil, 0o644))
	files := map[string]string{main: "main\n", imported: ""}
	plain := revisionOf("/elsewhere/site.cf", map[string]string{"/elsewhere/site.cf": "main\n", "/elsewhere/cf.web": ""}, revision.Stamp{})

	git("init")
	assert.Equal(t, plain, revisionOf(main, files, revision.Stamp{}), "there is no commit yet")
	git("add", ".")
	git("commit", "-m", "first")
	head := git("rev-parse", "HEAD")
	assert.Equal(t, Revision{Hash: plain.Hash, Commit: head}, revisionOf(main, files, revision.Stamp{}))

	files[imported] = "edited"
	edited := revisionOf(main, files, revision.Stamp{})
	assert.Equal(t, Revision{Hash: edited.Hash, Commit: head, Modified: true}, edited)
	assert.NotEqual(t, plain.Hash, edited.Hash)
	assert.Empty(t, revisionOf(top+"/new.cf", map[string]string{top + "/new.cf": ""}, revision.Stamp{}).Commit)
}

func TestAHostsOwnImportsDoNotModifyAServedRevision(t *testing.T) {
	const empty = "e3b0c44298fc1c149afbf4c8996fb924"
	served := revision.Stamp{Commit: "c0ffee", Texts: map[string]string{"cfagent.conf": empty, "cf.web": empty}, Links: []string{"current"}}
	modified := func(main, imported, text string) bool {
		return revisionOf("/inputs/"+main, map[string]string{"/inputs/" + main: "", imported: text}, served).Modified
	}
	assert.False(t, modified("cfagent.conf", "/inputs/cf.local", "mine"))
	assert.False(t, modified("cfagent.conf", "/etc/cf.local", "mine"))
	assert.False(t, modified("cfagent.conf", "/inputs/current/cf.web", ""))
	assert.True(t, modified("cfagent.conf", "/inputs/current/cf.web", "edited"))
	assert.True(t, modified("cfagent.conf", "/inputs/cf.web", "edited"))
	assert.True(t, modified("cf.local", "/inputs/cf.local", "mine"), "the main file is not the revision's")
}

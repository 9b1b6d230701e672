package policy

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAPolicyIsNotReadFromTwoVersionsOfItsFolder(t *testing.T) {
	top := t.TempDir()
	for _, folder := range []string{top + "/inputs", top + "/new"} {
		require.NoError(t, os.Mkdir(folder, 0o755))
		require.NoError(t, os.WriteFile(folder+"/cfagent.conf", []byte("import: cf.site\n"), 0o644))
		require.NoError(t, os.WriteFile(folder+"/cf.site", []byte("control:\n"), 0o644))
	}
	src, _, err := Load(top+"/inputs/cfagent.conf", LoadOptions{})
	require.NoError(t, err)
	require.NoError(t, os.Rename(top+"/inputs", top+"/old"))
	require.NoError(t, os.Rename(top+"/new", top+"/inputs"))
	problems := Check(src, Env{})
	require.True(t, HasErrors(problems))
	require.Contains(t, problems[0].Problem, "while this one was being read")
}

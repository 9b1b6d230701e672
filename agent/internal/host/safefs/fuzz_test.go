package safefs

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzLog checks that what a rotation leaves out of its copy is only zeros, or a lone blank line.
func FuzzLog(f *testing.F) {
	for _, content := range []string{"a\n", "\n", "\x00\x00a\n", "\x00a\x00", "\x00\n"} {
		f.Add([]byte(content))
	}
	path := f.TempDir() + "/log"
	f.Fuzz(func(t *testing.T, content []byte) {
		require.NoError(t, os.WriteFile(path, content, 0o600))
		file, err := os.Open(path)
		require.NoError(t, err)
		defer file.Close()
		log, err := ExamineLog(file)
		require.NoError(t, err)
		require.Contains(t, []string{"", "\n"}, strings.TrimLeft(string(content[:log.Start]), "\x00"))
		require.Equal(t, log.Bytes == 0, log.Start == int64(len(content)))
	})
}

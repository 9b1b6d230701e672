package editfiles

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzDocument(f *testing.F) {
	f.Add("\ufeffa\r\nb\n\nc", "d\r\ne")
	f.Fuzz(func(t *testing.T, content, added string) {
		d := parseDocument(content)
		require.Equal(t, content, d.String())
		d.append(splitLines(added))
		require.True(t, d.has(splitLines(added)))
		require.True(t, strings.HasPrefix(d.String(), content))
	})
}

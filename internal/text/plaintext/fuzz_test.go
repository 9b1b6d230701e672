package plaintext

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

func FuzzText(f *testing.F) {
	for _, seed := range []string{"\ufeffa\r\nb\r", "\xff\xfea\x00\r\x00\n\x00", "\x00a\xd8\x00", "\x1b[2J\u202e\xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		whole, err := io.ReadAll(NewReader(strings.NewReader(text)))
		require.NoError(t, err)
		require.NotContains(t, string(whole), "\r")
		piecemeal, err := io.ReadAll(NewReader(iotest.OneByteReader(strings.NewReader(text))))
		require.NoError(t, err)
		require.Equal(t, string(whole), string(piecemeal))

		safe := Safe(text)
		require.True(t, utf8.ValidString(safe))
		require.False(t, strings.ContainsFunc(safe, unicode.IsControl))
		require.Equal(t, safe, Safe(safe))
	})
}

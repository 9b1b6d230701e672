package plaintext

import (
	"io"
	"os"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
)

func TestTerminalsObeyNothing(t *testing.T) {
	assert.Equal(t, `a\x1b[2J\n\u202e\u009b\xff é 日本`, Safe("a\x1b[2J\n\u202e\u009b\xff é 日本"))
	assert.Equal(t, "a\\r\nb", SafeLines("a\r\nb"))
	assert.Equal(t, "ssh\t22\\x1b", SafeLines("ssh\t22\x1b"))
}

func TestTextReadsTheSameHoweverSaved(t *testing.T) {
	encodings := []encoding.Encoding{
		unicode.UTF8, unicode.UTF8BOM,
		unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
		unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	}
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`([a#\n][a \né日😀]*)?`).Draw(t, "text")
		lineEnd := rapid.SampledFrom([]string{"\n", "\r\n", "\r"}).Draw(t, "line end")
		saved, err := rapid.SampledFrom(encodings).Draw(t, "encoding").NewEncoder().String(strings.ReplaceAll(text, "\n", lineEnd))
		require.NoError(t, err)
		read, err := io.ReadAll(NewReader(iotest.OneByteReader(strings.NewReader(saved))))
		require.NoError(t, err)
		require.Equal(t, text, string(read))
	})
}

func TestUnreadableOrHugeFileIsAnError(t *testing.T) {
	dir := t.TempDir()
	_, err := ReadFile(dir, 10)
	require.ErrorContains(t, err, "is a directory")
	require.NoError(t, os.WriteFile(dir+"/file", []byte("12345"), 0o600))
	_, err = ReadFile(dir+"/file", 4)
	require.ErrorContains(t, err, "limit of 4 bytes")
}

package statefile

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

type record struct {
	Text string `json:"text,omitempty"`
}

func TestNoFlippedBitChangesTheContentOrPassesForANewerVersion(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := record{rapid.String().Draw(t, "text")}
		data, err := Marshal(1, want)
		require.NoError(t, err)
		var got record
		_, err = Unmarshal(data, 1, &got)
		require.NoError(t, err)
		require.Equal(t, want, got)

		data[rapid.IntRange(0, len(data)-1).Draw(t, "byte")] ^= 1 << rapid.IntRange(0, 7).Draw(t, "bit")
		got = record{}
		if _, err = Unmarshal(data, 1, &got); err == nil {
			require.Equal(t, want, got, "only the checksum's own name can be hit unnoticed")
		} else {
			require.ErrorIs(t, err, ErrDamaged)
		}
	})
}

func TestWhatAFileMayHold(t *testing.T) {
	f := File[record]{Path: filepath.Join(t.TempDir(), "f.json"), Version: 2, MaxBytes: 64}
	for text, want := range map[string]error{
		`{"version":1,"text":"a"}`: nil, "{\n \"text\": \"a\",\n \"version\": 2\n}\n": nil,
		`{"version":3,"text":[1]}`: ErrNewer, `{"version":3,"te`: ErrDamaged, `{"text":"a"}`: ErrDamaged, ``: ErrDamaged,
		`{"version":1,"text":"this is more than the sixty-four bytes that the file may hold"}`: ErrDamaged,
	} {
		require.NoError(t, os.WriteFile(f.Path, []byte(text), 0o600))
		got, err := f.Read()
		require.ErrorIs(t, err, want, text)
		require.Equal(t, want == nil, got.Text == "a", text)
	}
	require.ErrorContains(t, f.Write(record{string(make([]byte, 64))}), "limit")

	require.NoError(t, os.Remove(f.Path))
	require.NoError(t, syscall.Mkfifo(f.Path, 0o600))
	_, err := f.Read()
	require.ErrorContains(t, err, "not a plain file")
	require.NoError(t, os.Remove(f.Path))
	require.NoError(t, os.Symlink(t.TempDir(), f.Path))
	_, err = f.Read()
	require.ErrorContains(t, err, "is a link")
}

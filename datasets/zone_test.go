package datasets

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestANoteNamesTheZoneThatWasAssumed(t *testing.T) {
	options := ReadOptions{Zone: zone(t, "Europe/Oslo")}
	for suffix, want := range map[string][]string{
		"":  {"times name no zone, and were read as Europe/Oslo; --timezone changes that"},
		"Z": nil,
	} {
		file, err := Read(strings.NewReader("time,a,b\n2026-03-02T10:00:00"+suffix+",1,2\n"), options)
		require.NoError(t, err)
		require.Equal(t, want, file.Notes)
	}
}

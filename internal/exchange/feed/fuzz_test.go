package feed

import (
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzDecode(f *testing.F) {
	f.Add(`{"version":1,"time":"2026-03-07T09:05:00Z","interval_seconds":60,"observables":[{"name":"cpu","value":1,"classes":[{"name":"cpu_high_dev2"},{"name":"any"}]}]}`)
	f.Add(`{"version":1,"crc32":"00000000"}`)
	f.Add("entropy_www_in_LOW")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		if class, ok := ParseClass(text); ok {
			again, _ := ParseClass(class.String())
			require.Equal(t, class, again)
		}
		require.NoError(t, os.WriteFile(Path(dir), []byte(text), 0o644))
		read, err := Read(dir)
		if err != nil {
			return
		}
		read.Account(read.Time)
		for _, class := range read.Classes(read.Time) {
			_, ok := ParseClass(class)
			require.True(t, ok || slices.Contains([]string{AnyAnomalous, AnyLimit, EnvdFresh, EnvdStale}, class), "the feed sets %q", class)
		}
	})
}

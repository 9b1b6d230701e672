package moment

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/internal/class/timeclass"
	"homeostat/internal/units"
)

// FuzzParse covers times, durations and time classes.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{"2026-03-02 14:00:01.5 +01:00", "yesterday 2pm", "mon 2026/3/2", "@1700000000", "in 2 weeks", "1.5h 2w3d", "Min00_05", "hr7"} {
		f.Add(seed)
	}
	now := time.Date(2026, 3, 7, 9, 5, 0, 0, time.UTC)
	f.Fuzz(func(t *testing.T, text string) {
		if at, err := Parse(text, now); err == nil && at.Year() >= 0 && at.Year() <= 9999 {
			again, err := Parse(at.Format(time.RFC3339Nano), now)
			require.NoError(t, err)
			require.True(t, again.Equal(at), "%v is read back as %v", at, again)
		}
		if d, err := units.ParseDuration(text); err == nil {
			require.GreaterOrEqual(t, d, time.Duration(0))
			again, err := units.ParseDuration(d.String())
			require.NoError(t, err)
			require.Equal(t, d, again)
		}
		if meant, ok := timeclass.Meant(text); ok {
			for _, class := range strings.FieldsFunc(meant, func(r rune) bool { return strings.ContainsRune(".|()", r) }) {
				require.True(t, timeclass.Valid(class), "%q is suggested", meant)
			}
		}
	})
}

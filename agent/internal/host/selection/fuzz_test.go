package selection

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func FuzzQuantities(f *testing.F) {
	for _, seed := range []string{"1.5 MiB", "inf", "date(2026,2,28,1,2,3)", "tminus(1,2,3,4,5,6)"} {
		f.Add(seed)
	}
	now := time.Date(2026, 3, 7, 9, 5, 0, 0, time.UTC)
	f.Fuzz(func(t *testing.T, text string) {
		if size, ok := ParseSize(text, 1024); ok {
			require.GreaterOrEqual(t, size, int64(0))
		}
		if moment, ok := ParseMoment(text); ok && strings.HasPrefix(text, "tminus") {
			require.False(t, moment(now).After(now))
		}
	})
}

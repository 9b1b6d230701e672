package measure

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzNumber(f *testing.F) {
	for _, seed := range []string{"1,234.5 files\r\n", "\u22120,5%", "\xff\xfe4\x002\x00", "1e3 /var", "3 KiB"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		if value, err := numberIn(raw, nil); err == nil {
			require.False(t, math.IsNaN(value) || math.IsInf(value, 0))
			again, err := parseNumber(fmt.Sprint(value))
			require.NoError(t, err)
			require.Equal(t, value, again)
		}
	})
}

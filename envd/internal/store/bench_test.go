package store

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// BenchmarkSeal is the longest that storing holds up the loop: a full log of 200 noisy series.
func BenchmarkSeal(b *testing.B) {
	f := &fixture{t: b, dir: b.TempDir()}
	f.open()
	defer f.close()
	now, points := start, make([]Point, 200)
	for b.Loop() {
		b.StopTimer()
		for ; f.wal.bytes <= blockLogSize; now = now.Add(time.Second) {
			for i := range points {
				points[i] = Point{fmt.Sprint("x", i), rand.NormFloat64()}
			}
			require.NoError(b, f.Append(now, points))
		}
		b.StartTimer()
		require.NoError(b, f.seal())
	}
}

package gather

import (
	"testing"

	"github.com/stretchr/testify/require"

	"homeostat/datasets/internal/cell"
)

func TestSampleBeyondTheLimitIsRefusedAndDiscardedOnesDoNotCount(t *testing.T) {
	c, kept, passed := New(Options{}), &Tape{}, &Tape{}
	c.samples = MaxSamples - 2
	require.NoError(t, c.Add(passed, cell.Instant(1), 1, "1"))
	require.NoError(t, c.Add(kept, cell.Instant(1), 1, "1"))
	c.Discard(passed)
	require.NoError(t, c.Add(kept, cell.Instant(2), 2, "1"))
	require.ErrorIs(t, c.Add(kept, cell.Instant(3), 3, "1"), ErrTooMany)
}

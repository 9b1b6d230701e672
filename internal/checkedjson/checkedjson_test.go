package checkedjson

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

type period struct {
	Version int    `json:"version"`
	To      string `json:"to"`
}

func TestNoFlippedBitChangesWhatIsRead(t *testing.T) {
	written := period{1, "2026-03-02"}
	data, err := Marshal(written)
	require.NoError(t, err)
	data = append(data, '\n')
	var read period
	require.NoError(t, Unmarshal(data, &read))
	require.Equal(t, written, read)
	for bit := range 8 * len(data) {
		flipped, read := slices.Clone(data), period{}
		if flipped[bit/8] ^= 1 << (bit % 8); Unmarshal(flipped, &read) == nil {
			require.Equal(t, written, read, "%s", flipped)
		} else {
			require.Zero(t, read, "%s", flipped)
		}
	}
}

func TestObjectWithoutAChecksumIsRead(t *testing.T) {
	var read period
	require.NoError(t, Unmarshal([]byte(`{"version": 1, "to": "2027-01-01"}`), &read))
	require.Equal(t, period{1, "2027-01-01"}, read)
	_, err := Marshal(struct{}{})
	require.Error(t, err)
}

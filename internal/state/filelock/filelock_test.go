package filelock

import (
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestWaitEndsWithTheHolderOrAfterAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		holder, err := os.Open(dir)
		require.NoError(t, err)
		other, err := os.Open(dir)
		require.NoError(t, err)
		defer other.Close()
		require.False(t, Held(other))
		require.NoError(t, Try(holder))
		require.True(t, Held(other))
		require.ErrorIs(t, Wait(other), ErrHeld)

		time.AfterFunc(Patience/2, func() { _ = holder.Close() })
		require.NoError(t, Wait(other))
	})
}

package control

import (
	"fmt"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestCommandSaysThatItWaitsForAStuckDaemonAndThenGivesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, stuck := net.Pipe()
		defer stuck.Close()
		start, said := time.Now(), make(chan string, 2)
		logf := func(format string, _ ...any) { said <- fmt.Sprint(time.Since(start), " ", format) }
		_, err := newClient(watch(client, logf)).Overview(t.Context())
		require.ErrorContains(t, err, "does not answer")
		require.Equal(t, patience, time.Since(start))
		require.Equal(t, "2s waiting for the daemon, which is busy or stuck", <-said)
	})
}

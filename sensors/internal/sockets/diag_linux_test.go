package sockets

import (
	"net"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"homeostat/internal/testutil/testenv"
	"homeostat/sensors/internal/sensing"
)

func TestKernelFiltersByPortAndAgreesWithProcNet(t *testing.T) {
	socket, err := openDiag()
	if err != nil {
		testenv.Unavailable(t, "no sock_diag: %v", err)
	}
	defer socket.close()
	var wanted []connection
	for _, address := range []string{"127.0.0.1:0", "[::1]:0", "127.0.0.1:0"} {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			testenv.Unavailable(t, "no loopback: %v", err)
		}
		defer listener.Close()
		client, err := net.Dial("tcp", listener.Addr().String())
		require.NoError(t, err)
		defer client.Close()
		wanted = append(wanted, connection{tcp, netip.MustParseAddrPort(client.LocalAddr().String()), netip.MustParseAddrPort(listener.Addr().String()), false})
	}
	var byDiag, byProc []connection
	buffer := make([]byte, diagBufferSize)
	ports := []uint16{wanted[0].remote.Port(), wanted[1].remote.Port()}
	require.NoError(t, socket.scan(t.Context(), tcp, ports, buffer, func(c connection) { byDiag = append(byDiag, c) }))
	own, err := openNamespace(sensing.Round{}, "/proc/net", new(census), nil)
	require.NoError(t, err)
	defer own.close()
	require.NoError(t, scanProcNet(t.Context(), own.tables[tcp], tcp, buffer, func(c connection) { byProc = append(byProc, c) }))
	require.Subset(t, byProc, wanted)
	require.Subset(t, byDiag, wanted[:2])
	require.NotContains(t, byDiag, wanted[2])
}

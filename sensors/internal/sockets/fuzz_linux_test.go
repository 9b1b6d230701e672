package sockets

import (
	"bytes"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// FuzzTables reads the same bytes as an answer of sock_diag and as /proc/net/tcp.
func FuzzTables(f *testing.F) {
	f.Add(request(unix.SOCK_DIAG_BY_FAMILY, append([]byte{unix.AF_INET}, make([]byte, diagMessageSize)...), nil))
	f.Add([]byte("heading\n 0: 0100007F:0050 0000000000000000FFFF00000100007F:C000 01 x\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		count := 0
		visit := func(c connection) {
			count++
			for _, end := range []netip.AddrPort{c.local, c.remote} {
				require.True(t, end.IsValid() && !end.Addr().Is4In6(), end)
			}
		}
		_, _ = eachMessage(data, func(message []byte) { visit(decode(tcp, message)) })
		require.LessOrEqual(t, count*diagMessageSize, len(data))
		count = 0
		_ = scanRows(t.Context(), bytes.NewReader(data), tcp, make([]byte, 512), visit)
		require.LessOrEqual(t, count, bytes.Count(data, []byte("\n")))
	})
}

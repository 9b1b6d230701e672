package sockets

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzMIBCounter(f *testing.F) {
	f.Add("TcpExt: A\nTcpExt: 1\nTcp: MaxConn RetransSegs\nTcp: -1 7\n")
	f.Add("Tcp: A RetransSegs\nTcp: 1\n")
	f.Fuzz(func(t *testing.T, text string) {
		if count, ok := mibCounter(text, "Tcp", "RetransSegs"); ok {
			require.Contains(t, text, strconv.FormatUint(count, 10))
		}
	})
}

package packets

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func FuzzAttributes(f *testing.F) {
	f.Add(append(native.AppendUint16(native.AppendUint16(nil, 7), unix.IFLA_IFNAME), "lo\x00\x00"...))
	f.Fuzz(func(t *testing.T, data []byte) {
		found, size := parseAttributes(data), 0
		for kind, value := range found {
			size += unix.SizeofRtAttr + len(value)
			require.True(t, bytes.HasPrefix(value, []byte(found.text(kind))))
			found.number(kind)
		}
		require.LessOrEqual(t, size, len(data))
	})
}

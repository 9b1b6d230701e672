package kmsg

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzKernelRecord(f *testing.F) {
	f.Add([]byte("3,4,40,-,caller=T1;I/O error; dev sda\n"))
	f.Add([]byte(" SUBSYSTEM=block;3\n"))
	f.Fuzz(func(t *testing.T, line []byte) {
		if _, message, ok := parseRecord(line); ok {
			require.True(t, bytes.Contains(line, message) && line[0] != ' ')
		}
	})
}

package culprits

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzDescriptorInfo(f *testing.F) {
	f.Add([]byte("pos:\t12\nflags:\t0102001\nmnt_id:\t31\nino:\t7\n"))
	f.Fuzz(func(t *testing.T, info []byte) {
		require.True(t, fdinfoField(info, "flags:", 8) == 0 || bytes.Contains(info, []byte("flags:")))
	})
}

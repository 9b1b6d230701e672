package cfengine

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"homeostat/internal/exchange/feed"
)

func TestMemoryAndDiskTrafficAreInTheUnitsOfCfMonitord(t *testing.T) {
	path, size := filepath.Join(t.TempDir(), "env_data"), new(float64(3<<20))
	require.NoError(t, WriteEnvData(path, feed.Feed{Observables: []feed.Observable{
		{Name: "mem_total", Value: size, Expected: size}, {Name: "io_readdata", Stddev: size}, {Name: "net_in", Value: size},
	}}))
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, "value_mem_total=3.00\nav_mem_total=3.00\ndev_io_readdata=3.00\nvalue_net_in=3145728.00\n", string(text))
}

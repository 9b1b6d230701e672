package safefs

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"golang.org/x/sys/unix"
)

func TestSpaceCountsInFragmentsNotInTransfers(t *testing.T) {
	virtiofs := unix.Statfs_t{Bsize: 1 << 20, Frsize: 4096, Blocks: 1000, Bfree: 400, Bavail: 300}
	assert.Equal(t, Space{Used: 600 * 4096, Available: 300 * 4096}, spaceOf(&virtiofs))
}

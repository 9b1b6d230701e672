//go:build drill

package drill

import "testing"

// The disk's image is on a second disk, which is hidden and then throttled, as a cloud's volume is that has used up its credit.
func TestSlowDisk(t *testing.T) {
	var below string
	run(t, scenario{
		prepare: func(h *host) {
			below = h.addDisk("/var/tmp", "/srv/below", "64M")
			disk := h.addDisk("/srv/below", "/srv/archive", "16M")
			below = h.sh(`losetup --direct-io=on "/dev/$2" && umount -l /srv/below && cat "/sys/block/$1/dev" && rm "/sys/block/$1"`, below, disk)
			h.install("archiver", "archiver", "/srv/archive/tape")
		},
		cause: func(h *host) { h.services["archiver"].limit("blkio.throttle.write_bps_device", below+" 1000000") },
		first: `disk_(latency|busy)_loop\d+`,
	})
}

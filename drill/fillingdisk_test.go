//go:build drill

package drill

import "testing"

// The archiver writes more than the uploader, but on another disk.
func TestFillingDisk(t *testing.T) {
	run(t, scenario{
		prepare: func(h *host) {
			h.addDisk("/var/tmp", "/srv/data", "48M")
			h.addDisk("/var/tmp", "/srv/archive", "16M")
			h.install("archiver", "archiver", "/srv/archive/tape")
		},
		cause: func(h *host) { h.install("uploader", "uploader", "/srv/data/upload.part").start() },
		first: "diskfree_srv_data", says: []string{"uploader", "/srv/data/upload.part"}, omits: []string{"archiver"},
	})
}

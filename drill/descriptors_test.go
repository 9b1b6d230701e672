//go:build drill

package drill

import "testing"

func TestDescriptorsRunOut(t *testing.T) {
	run(t, scenario{
		prepare: func(h *host) { h.services["shop"].command = []string{"prlimit", "--nofile=512", "shop"} },
		cause:   func(h *host) { h.setOff("descriptors") },
		first:   "svc_fds_shop",
	})
}

//go:build drill

package drill

import "testing"

func TestLeak(t *testing.T) {
	run(t, scenario{cause: func(h *host) { h.setOff("leak") }, first: "svc_mem_shop"})
}

//go:build drill

package drill

import "testing"

func TestSlowReplies(t *testing.T) {
	run(t, scenario{cause: func(h *host) { h.setOff("slow") }, first: "site|shop_p95_http_request_duration_seconds"})
}

//go:build drill

package drill

import "testing"

func TestServerErrors(t *testing.T) {
	run(t, scenario{cause: func(h *host) { h.setOff("errors") }, first: "shop_5xx_http_requests_total|shop_http_requests_total_500"})
}

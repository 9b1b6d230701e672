//go:build drill

package drill

import "testing"

// Someone gives a service a quota that is less than it needs.
func TestThrottling(t *testing.T) {
	run(t, scenario{
		prepare: func(h *host) { h.install("worker", "sh", "-c", "while sleep 0.05; do :; done") },
		cause:   func(h *host) { h.services["worker"].limit("cpu.cfs_quota_us", "1000") },
		first:   "svc_throttled_worker",
	})
}

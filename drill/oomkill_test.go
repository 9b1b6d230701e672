//go:build drill

package drill

import "testing"

// The shop is started again at once, so its cgroup and the count of kills are gone by the next sample.
func TestOOMKill(t *testing.T) {
	run(t, scenario{
		prepare: func(h *host) {
			h.showKernelLog()
			h.services["shop"].limits["memory.limit_in_bytes"], h.services["shop"].restart = "64M", true
		},
		cause: func(h *host) { h.setOff("gorge") },
		first: "svc_oom_shop", says: []string{`the kernel killed shop \(PID \d+\)`},
	})
}

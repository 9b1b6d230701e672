//go:build drill

package drill

import (
	"syscall"
	"testing"
)

func TestCrashLoop(t *testing.T) {
	run(t, scenario{
		prepare: func(h *host) {
			h.install("worker", "sh", "-c", "test ! -e /run/broken && exec sleep infinity").restart = true
		},
		cause: func(h *host) {
			h.write("/run/broken", "")
			h.services["worker"].signal(syscall.SIGSEGV)
		},
		first: "svc_(restarts|up)_worker", says: []string{"svc_restarts_worker"},
	})
}

//go:build drill

package drill

import (
	"syscall"
	"testing"
	"time"
)

// A second redis, with a short queue, hangs while its clients go on connecting.
func TestListenOverflows(t *testing.T) {
	run(t, scenario{
		prepare: func(h *host) {
			h.install("queue", "redis-server", "--port", "6380", "--tcp-backlog", "4", "--save", "")
			go every(100*time.Millisecond, func() {
				if conn, err := h.internet.dial("198.51.100.7", 6380); err == nil {
					conn.Close()
				}
			})
		},
		cause: func(h *host) { h.services["queue"].signal(syscall.SIGSTOP) },
		first: "listen_overflows", says: []string{"6380"},
	})
}

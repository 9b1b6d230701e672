//go:build drill

package drill

import (
	"net"
	"testing"
	"time"
)

func TestFlood(t *testing.T) {
	run(t, scenario{
		cause: func(h *host) {
			var held []net.Conn
			go every(5*time.Millisecond, func() {
				if len(held) >= 1500 {
					return
				}
				if conn, err := h.internet.dial("203.0.113.66", 80); err == nil {
					held = append(held, conn)
				}
			})
		},
		first: "www_in|www_new_in|tcpsyn_in", says: []string{`203\.0\.113\.66`},
	})
}

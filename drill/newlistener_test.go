//go:build drill

package drill

import "testing"

func TestNewListener(t *testing.T) {
	run(t, scenario{
		cause: func(h *host) { h.install("debug", "redis-server", "--port", "4444", "--save", "").start() },
		first: "new_ports", says: []string{"4444.*redis-server"},
	})
}

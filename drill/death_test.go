//go:build drill

package drill

import (
	"syscall"
	"testing"
)

// The site fails with redis, so the probe and the scrape are in trouble too.
func TestDeath(t *testing.T) {
	run(t, scenario{cause: func(h *host) { h.services["redis"].signal(syscall.SIGKILL) }, first: "svc_up_redis"})
}

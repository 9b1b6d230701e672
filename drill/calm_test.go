//go:build drill

package drill

import (
	"syscall"
	"testing"
	"time"
)

// A clean restart, and a timer's job that comes and goes, are part of a calm day.
func TestCalm(t *testing.T) {
	run(t, scenario{
		prepare: func(h *host) {
			h.install("mailer", "sleep", "infinity").restart = true
			report := h.install("report", "sleep", "1")
			h.write("/etc/systemd/system/report.timer", "")
			go every(5*time.Second, report.start)
		},
		cause: func(h *host) { h.services["mailer"].signal(syscall.SIGTERM) },
	})
}

//go:build drill

package drill

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestLeakCured(t *testing.T) {
	policy := example(t, "restart-leaking-service.cf", "SysLog(", "# SysLog(")
	run(t, scenario{
		prepare: func(h *host) {
			h.services["shop"].restart, h.services["shop"].downtime = true, 4*interval
			h.settings += "\n[alerts]\nrecover_after = \"10s\"\n"
			h.schedule(policy)
		},
		cause: func(h *host) { h.setOff("leak") },
		first: "svc_mem_shop",
		then: func(h *host) {
			h.incidentSays(`systemctl restart shop.service .*worked within`)
			assert.Contains(h, h.try("envagent", "history"), "worked 1 of 1 time")
			h.mailSays("worked within")
			assert.NotRegexp(h, "CRITICAL|shop is down", h.subjects(), "the restart's outage is no news")
		},
	})
}

func TestHogThrottledThenRestarted(t *testing.T) {
	// Three quarters of a processor are still too much for this host.
	policy := example(t, "throttle-cpu-hog.cf", "cpu=50% undoafter=30m within=5m", "cpu=75% undoafter=12s within=2s")
	quota := func(h *host) string {
		return h.sh("cat /sys/fs/cgroup/cpu/system.slice/shop.service/cpu.cfs_quota_us || true")
	}
	run(t, scenario{
		prepare: func(h *host) {
			h.services["shop"].restart = true
			h.showOwnCPU()
			h.schedule(policy)
		},
		cause: func(h *host) {
			h.setOff("spin")
			h.until("the throttle", func() bool { return quota(h) == "75000" })
		},
		first: "svc_cpu_shop|cpu",
		then: func(h *host) {
			h.incidentSays(`(?s)shop.service CPUQuota=75% [^\n]*did not help[^\n]*taken back.*restart shop.service [^\n]*worked within`)
		},
	})
}

func TestFillingDiskTidied(t *testing.T) {
	policy := example(t, "tidy-before-disk-fills.cf", "diskfree_var", "diskfree_srv_data", "/var/tmp", "/srv/data/tmp")
	run(t, scenario{
		prepare: func(h *host) {
			h.addDisk("/tmp", "/srv/data", "128M")
			h.sh(`cd /srv/data && mkdir tmp && fallocate -l 50M tmp/old && touch -d '3 days ago' tmp/old && touch tmp/new`)
			h.schedule(policy)
		},
		cause: func(h *host) {
			uploader := h.install("uploader", "uploader", "/srv/data/upload")
			uploader.start()
			h.until("the tidy", func() bool { return h.sh("ls /srv/data/tmp") == "new" })
			uploader.signal(syscall.SIGSTOP) // It would fill the room that was made, too.
			assert.Empty(h, h.sh("find /srv/data/upload -size +60M"), "it was tidied before the disk was full")
		},
		first: "diskfree_srv_data",
		then: func(h *host) {
			h.incidentSays(`/srv/data/tmp/old: remove file[^\n]*worked within`)
		},
	})
}

package examples_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/internal/exchange/evidence"
)

// The drill runs these examples against the real daemon and real trouble.

func (h host) fakeSystemd() {
	h.write("bin/systemctl", `#!/bin/sh
case "$*" in
show*) printf 'LoadState=loaded\nActiveState=active\nCPUQuotaPerSecUSec=1.500000s\n' ;;
*) echo "$*" >>"$HOME/calls" ;;
esac
`, 0)
	h.write("bin/rm", "#!/bin/sh\n", 0)
}

// suspect makes a unit or an address the one source of an observable's excess.
func (h host) suspect(observable, name string) {
	only := evidence.Ranking{Time: time.Now(), Excess: 1, Top: []evidence.Suspect{{Name: name, Excess: 1, Handshake: true}}}
	present := evidence.Present{Observables: map[string]evidence.Suspects{observable: {Units: only, Addresses: only}}}
	require.NoError(h.t, evidence.PresentFile(h.state().Daemon).Replace(present))
}

func (h host) lift() {
	output, err := h.command(h.envagent, "pause", "--lift", "all").CombinedOutput()
	require.NoError(h.t, err, "%s", output)
}

func blockFlooder(t *testing.T, h host) {
	h.write("usr/sbin/nft", "#!/bin/sh\n[ $1 = list ] || echo \"$*\" >>\"$HOME/calls\"\n", 0)
	h.write("usr/bin/ss", "#!/bin/sh\n", 0)
	h.write("policy.cf", strings.ReplaceAll(h.read("policy.cf"), ">"+h.dir, ">"), 0)
	h.publish("www_in_high_anomalous")
	for address, said := range map[string]string{
		"203.0.113.66": "Blocked", "3fff::66": "Blocked", "192.0.2.9": "in NeverBlame", "2001:db8::9": "in NeverBlame",
	} {
		h.suspect("www_in", address)
		assert.Contains(t, h.run(), said, address)
	}
	assert.NotContains(t, h.read("calls"), "delete")
	h.lift()
	assert.Contains(t, h.read("calls"), "delete element inet homeostat v4 { 203.0.113.66 }")
	assert.Contains(t, h.read("calls"), "delete element inet homeostat v6 { 3fff::66 }")
	assert.Equal(t, 6, strings.Count(h.read("calls"), "\n"))
}

func throttleCPUHog(t *testing.T, h host) {
	h.fakeSystemd()
	h.publish("cpu_high_anomalous")
	h.suspect("cpu", "shop.service")
	h.run()
	h.lift()
	assert.Equal(t, `set-property --runtime shop.service CPUQuota=50%
set-property --runtime shop.service CPUQuota= CPUQuota=150%
daemon-reload
`, strings.ReplaceAll(h.read("calls"), "--no-ask-password ", ""))
}

func tidyBeforeDiskFills(t *testing.T, h host) {
	h.write("var/tmp/old", "", 3)
	h.write("var/tmp/new", "", 1)
	h.publish()
	h.run()
	assert.FileExists(t, h.dir+"/var/tmp/old")
	h.publish("diskfree_var_low_soon")
	h.run()
	assert.NoFileExists(t, h.dir+"/var/tmp/old")
	assert.FileExists(t, h.dir+"/var/tmp/new")
}

package proc

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestUnitsAndContainersAreNamed(t *testing.T) {
	id := strings.Repeat("0123456789abcdef", 4)
	for cgroups, unit := range map[string]string{
		"0::/\n":                           "",
		"0::/system.slice/nginx.service\n": "nginx.service",
		"0::/user.slice/user@1000.service/app.slice/sync.service/worker\n":             "sync.service",
		"0::/system.slice/docker-" + id + ".scope\n":                                   "container 0123456789ab",
		"0::/kubepods.slice/pod1.slice/cri-containerd-" + id + ".scope\n":              "container 0123456789ab",
		"3:cpu:/docker/" + id + "\n0::/system.slice/containerd.service\n":              "container 0123456789ab",
		"0::/system.slice/wiki.service/libpod-payload-" + id + "/init.scope\n":         "wiki.service",
		"0::/user.slice/user@1000.service/app.slice/wiki.service/libpod-payload-" + id: "container 0123456789ab",
		"0::/machine.slice/libpod-conmon-" + id + ".scope\n":                           "container 0123456789ab",
		"0::/system.slice/kubepods-burstable-pod1.slice:cri-containerd:" + id:          "container 0123456789ab",
		"4:memory:/lxc.payload/web/system.slice/cron.service\n":                        "container web",
		"0::/lxc.payload.web/system.slice/cron.service\n":                              "container web",
	} {
		assert.Equal(t, unit, UnitOf(cgroups), cgroups)
	}
}

func FuzzUnit(f *testing.F) {
	f.Add("0::/system.slice/a.service\n1:cpu:/lxc/b\n2::/docker-" + strings.Repeat("a", 64) + ".scope\n")
	f.Fuzz(func(t *testing.T, text string) {
		require.Contains(t, text, strings.TrimPrefix(UnitOf(text), "container "))
	})
}

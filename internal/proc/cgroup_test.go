package proc

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyTheSystemsOwnServicesAreNamed(t *testing.T) {
	for cgroups, service := range map[string]string{
		"0::/system.slice/nginx.service\n":                                         "nginx.service",
		"4:memory:/\n1:name=systemd:/system.slice/a.slice/b@1.service/payload\n":   "b@1.service",
		"0::/user.slice/user-1000.slice/user@1000.service/app.slice/nginx.service": "",
		"0::/system.slice/docker-0123.scope/system.slice/nginx.service":            "",
		"0::/lxc.payload.web/system.slice/nginx.service":                           "",
		"0::/init.scope": "",
	} {
		assert.Equal(t, service, ServiceOf(cgroups), cgroups)
	}
}

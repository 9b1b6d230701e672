package examples_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func switchWithoutFighting(t *testing.T, h host) {
	for _, name := range []string{"strict", "loose", "usual"} {
		h.write("etc/shop/"+name+".conf", name, 0)
	}
	h.publish()
	h.run("-N", "night")
	assert.Equal(t, "usual", h.read("etc/shop/limits.conf"))
	h.run("-D", "night")
	assert.Equal(t, "loose", h.read("etc/shop/limits.conf"))
	h.publish("www_in_high_dev3")
	h.run("-D", "night")
	assert.Equal(t, "strict", h.read("etc/shop/limits.conf"))

	h.write("policy.cf", strings.Replace(h.read("policy.cf"), " night.!flood::", " night::", 1), 0)
	output, err := exec.CommandContext(t.Context(), h.envagent, "check", "-f", h.dir+"/policy.cf", "--state-dir", h.dir+"/state").CombinedOutput()
	assert.EqualError(t, err, "exit status 1")
	assert.Contains(t, string(output), "under flood.night\n")
}

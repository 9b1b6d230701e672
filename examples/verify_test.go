package examples_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"homeostat/internal/testutil/testenv"
)

func publishBanner(t *testing.T, h host) {
	testenv.NeedRoot(t)
	h.write("etc/issue", "Welcome\n", 0)
	assert.Regexp(t, `(?s)^Converges: a fixed point after 2 runs.*the same result.*Unverified:.*logger`, h.agent("verify", "--orders=1"))
	h.write("policy.cf", strings.Replace(h.read("policy.cf"), "copy editfiles", "editfiles copy", 1), 0)
	assert.Contains(t, h.agent("verify", "--orders=0"), "a fixed point after 1 run.")
	assert.Equal(t, "Welcome\n", h.read("etc/issue"))
	assert.NoDirExists(t, h.dir+"/etc/ssh")
}

package records_test

import (
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/internal/testutil/testenv"
)

// The kernel's values are those of a network namespace that lasts as long as the shell.
func TestSysctlOrderHoldsInTheKernel(t *testing.T) {
	testenv.NeedRoot(t)
	sysctl, envagent := testenv.NeedProgram(t, "sysctl"), testenv.Binary(t, "envagent")
	const broad, narrow = "net.ipv4.ip_forward = 1", "net.ipv4.conf.lo.forwarding = 0"
	for _, c := range []struct{ before, asserted []string }{
		{nil, []string{broad, narrow}},
		{nil, []string{narrow, broad, "net.ipv4.conf.all.accept_redirects = 1"}},
		{[]string{narrow}, []string{broad}},
		{[]string{narrow, "net.ipv4.conf.all.forwarding = 0"}, []string{narrow, broad}},
		{[]string{"# BEGIN records added by envagent, sorted", narrow, broad, "# END records added by envagent"}, []string{narrow, broad}},
	} {
		s, rules := newSite(t, envagent), ""
		s.write("sysctl.conf", strings.Join(c.before, "\n"))
		for _, record := range c.asserted {
			rules += `DIR/sysctl.conf assert="` + record + "\"\n"
		}
		output, status := s.run(rules)
		require.Zero(t, status, output)
		cmd := exec.CommandContext(t.Context(), "/bin/sh", "-ec", `"$0" -q -p "$1"; "$0" -a -r 'forward|all.accept_redirects'`, sysctl, s.dir+"/sysctl.conf")
		cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNET}
		values, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", values)
		assert.Subset(t, strings.Split(string(values), "\n"), append(c.asserted, narrow), s.read("sysctl.conf"))
	}
}

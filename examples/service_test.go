package examples_test

import (
	"net"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// answeringService stands in for the server itself. The mock's unit dies if it is given no workers.
func answeringService(t *testing.T, h host) {
	server, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer server.Close()
	_, port, _ := strings.Cut(server.Addr().String(), ":")
	h.write("policy.cf", strings.Replace(h.read("policy.cf"), "8080", port, 1), 0)
	h.write("etc/webcache/webcache.conf", "port=80\nworkers=1\n", 0)
	h.write("bin/dpkg-query", "#!/bin/sh\necho install ok installed webcache all 1.0\n", 0)
	h.write("bin/rpm", "#!/bin/sh\necho webcache noarch 1.0-1\n", 0)
	h.write("bin/systemctl", `#!/bin/sh
grep -q workers=0 "$HOME/etc/webcache/webcache.conf" && state=failed || state=active
case $1 in
show) printf 'LoadState=loaded\nActiveState=%s\n' $state ;;
is-enabled) echo enabled ;;
*) echo $2 >>"$HOME/calls" ;;
esac
`, 0)
	assert.Contains(t, h.run(), "answers on port "+port)
	assert.Empty(t, h.run())
	assert.Equal(t, "restart\n", h.read("calls"))

	h.write("policy.cf", strings.Replace(h.read("policy.cf"), "( 4 )", "( 0 )", 1), 0)
	cmd := exec.CommandContext(t.Context(), h.envagent, "run", "-f", h.dir+"/policy.cf", "--state-dir", h.dir+"/state")
	cmd.Env = []string{"HOME=" + h.dir, "PATH=" + h.dir + "/bin:/usr/bin:/bin"}
	output, err := cmd.CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(output), "the old files were put back")
	assert.Equal(t, "port="+port+"\nworkers=4\n", h.read("etc/webcache/webcache.conf"))
}

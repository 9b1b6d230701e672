package culprit

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/agent/internal/fleet/identity"
	"homeostat/agent/internal/host/proctable"
	"homeostat/agent/internal/rule"
	"homeostat/internal/state/statedir"
	"homeostat/internal/testutil/testenv"
	"homeostat/internal/testutil/workload"
)

// network gives the host gateways of each kind, a resolver, and two clients of a real sshd: one logged in, and one only connected.
const network = `
mount -t tmpfs tmpfs /run && mkdir /run/sshd && cd "$1"
echo 'nameserver 198.51.100.53' >resolv.conf && mount --bind resolv.conf /etc/resolv.conf
ip link add eth0 up type veth peer name far && ip link set far up && ip address add 192.0.2.1/24 dev eth0
ip route add default via 192.0.2.2
ip route add 10.0.0.0/8 table 7 nexthop via 192.0.2.3 nexthop via 192.0.2.4
ip route add local 203.0.113.0/24 dev lo
ssh-keygen -q -t ed25519 -N '' -f key
/usr/sbin/sshd -f /dev/null -h "$1/key" -p 2222 -o PidFile=none -o StrictModes=no -o "AuthorizedKeysFile=$1/key.pub" -o PermitRootLogin=yes -o UsePAM=no
ssh -F /dev/null -f -N -b 203.0.113.22 -p 2222 -i key -o ConnectionAttempts=30 -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null 192.0.2.1 >/dev/null 2>&1
`

func TestTheOwnersAddressesAreNeverGiven(t *testing.T) {
	const inside = "HOMEOSTAT_TEST_INSIDE"
	if os.Getenv(inside) == "" {
		testenv.NeedRoot(t)
		testenv.NeedProgram(t, "sshd")
		cmd := workload.Isolated(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), inside+"=1")
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", output)
		return
	}
	dir := t.TempDir()
	output, err := exec.CommandContext(t.Context(), "sh", "-ec", network, "sh", dir).CombinedOutput()
	require.NoError(t, err, "%s", output)
	stranger, err := (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP("203.0.113.66")}}).DialContext(t.Context(), "tcp", "192.0.2.1:2222")
	require.NoError(t, err)
	defer stranger.Close()
	_, err = stranger.Read(make([]byte, 1))
	require.NoError(t, err)

	p := Protection{Dirs: statedir.Under(dir)}
	key, err := identity.NewKey()
	require.NoError(t, err)
	require.NoError(t, identity.Open(p.Dirs).Trust(identity.Peer{Name: "hub", Fingerprint: key.Fingerprint, Address: "198.51.100.8:5308", Hub: true}))
	admit := func(address string) error {
		_, err := p.Admit(t.Context(), Culprit{Kind: rule.CulpritAddress, Name: address, Handshake: true}, false)
		return err
	}
	testenv.Eventually(t, "the login", func() bool { return admit("203.0.113.22") != nil })
	for address, why := range map[string]string{
		"192.0.2.1": "is this host", "192.0.2.2": "gateway", "192.0.2.4": "gateway", "198.51.100.53": "resolver",
		"198.51.100.8": "hub", "203.0.113.22": "logged in by ssh",
	} {
		assert.ErrorContains(t, admit(address), why)
	}
	assert.NoError(t, admit("203.0.113.66"), "merely connecting to sshd earns no protection")

	table, err := proctable.Read()
	require.NoError(t, err)
	i := slices.IndexFunc(table, func(p proctable.Process) bool { return strings.HasPrefix(p.Command, "sshd") })
	_, err = p.Admit(t.Context(), Culprit{Kind: rule.CulpritPIDs, Processes: []proctable.ID{table[i].ID}}, false)
	assert.ErrorContains(t, err, "watched and reachable")
}

func TestAListedScriptIsProtectedWithWhatItStartsAndItsUnit(t *testing.T) {
	testenv.NeedRoot(t)
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(dir+"/backup", []byte("#!/bin/sh\ncd /\necho $$\nsh -c 'echo $$; exec cat'\nexit\n"), 0o755))
	require.NoError(t, os.Symlink("backup", dir+"/nightly"))
	// It is seen as a unit's from a cgroup namespace whose root is the test's own cgroup.
	const inside = "HOMEOSTAT_TEST_INSIDE"
	if os.Getenv(inside) == "" {
		cgroup, err := workload.NewCgroup(fmt.Sprint("homeostat-protect-", os.Getpid()))
		defer func() { assert.NoError(t, cgroup.Remove()) }()
		require.NoError(t, err)
		cmd := cgroup.Confined(os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), inside+"=1")
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", output)
		return
	}
	require.NoError(t, workload.MountCgroups())
	unit, err := workload.NewService("jobs")
	require.NoError(t, err)
	for _, words := range [][]string{{dir + "/backup"}, {"./backup"}, {dir + "/nightly"}, {"sh", "-e", dir + "/backup"}} {
		cmd := unit.Command(words[0], words[1:]...)
		cmd.Dir = dir
		input, _ := cmd.StdinPipe()
		output, _ := cmd.StdoutPipe()
		require.NoError(t, cmd.Start())
		var script, child int
		_, err := fmt.Fscan(output, &script, &child)
		require.NoError(t, err)
		table, err := proctable.Read()
		require.NoError(t, err)
		culprits := []Culprit{{Kind: rule.CulpritUnit, Name: "jobs.service"}}
		for _, p := range table {
			if p.PID == script || p.PID == child {
				culprits = append(culprits, Culprit{Kind: rule.CulpritPIDs, Processes: []proctable.ID{p.ID}})
			}
		}
		require.Len(t, culprits, 3)
		for _, c := range culprits {
			listed, _ := ReadProtection(statedir.Under(dir), []rule.Value{{Text: dir + "/backup"}})
			_, err = listed.Admit(t.Context(), c, false)
			assert.ErrorContains(t, err, "in NeverBlame", words)
			other, _ := ReadProtection(statedir.Under(dir), []rule.Value{{Text: dir + "/other"}})
			_, err = other.Admit(t.Context(), c, false)
			assert.NoError(t, err, words)
		}
		binary, _ := ReadProtection(statedir.Under(dir), []rule.Value{{Text: "/bin/sh"}})
		_, err = binary.Admit(t.Context(), culprits[0], false)
		assert.ErrorContains(t, err, "in NeverBlame")
		require.NoError(t, errors.Join(input.Close(), cmd.Wait()))
	}
}

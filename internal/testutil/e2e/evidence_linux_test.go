package e2e_test

import (
	"encoding/json"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/icmp"
	"golang.org/x/net/ipv4"
	"golang.org/x/sys/unix"

	"homeostat/internal/exchange/evidence"
	"homeostat/internal/state/statedir"
	"homeostat/internal/testutil/testenv"
)

// The test network is in the range kept for benchmarks, and exists only between the test's namespaces.
const (
	watchedHost = "198.18.0.1"
	loneSender  = "198.18.0.2"
	burst       = 3000
)

func TestBurstFromOneHostHasLowEntropyAndNamesIt(t *testing.T) {
	t.Parallel()
	if !isolated(t) {
		return
	}
	ping := joinTestNetwork(t)
	me, service := installService(t)
	stop := service.startDaemon()
	awaitSamples(t, systemFeed, 125, "icmp_in")

	for range burst {
		ping(netip.MustParseAddr(loneSender))
	}
	me.await("icmp_in_high_anomalous.entropy_icmp_in_low.!entropy_icmp_in_high")
	namesTheSender := func() {
		report := me.show("incoming.icmp")
		assert.Regexp(t, loneSender+` \|\*{30} +[\d,]+ 100%`, report)
		assert.Contains(t, report, "Episode icmp_in_high_anomalous")
		assert.Contains(t, report, "0.0%, low")
		assert.Contains(t, report, "in the last 40 minutes")
		assert.Regexp(t, `icmp_in_high_anomalous .* `+loneSender, me.show())
	}
	namesTheSender()
	stop()
	namesTheSender()
	service.startDaemon()
	me.await("envd_fresh.icmp_in_high_anomalous.entropy_icmp_in_low")
	namesTheSender()
}

func TestBurstFromManyAddressesHasHighEntropy(t *testing.T) {
	t.Parallel()
	if !isolated(t) {
		return
	}
	ping := joinTestNetwork(t)
	me, service := installService(t)
	service.startDaemon()
	awaitSamples(t, systemFeed, 125, "icmp_in")

	for i := range burst {
		ping(netip.AddrFrom4([4]byte{198, 18, byte(1 + i%500/250), byte(1 + i%250)}))
	}
	me.await("icmp_in_high_anomalous.entropy_icmp_in_high.!entropy_icmp_in_low")
	traffic := me.state("icmp_in").Episode.Traffic
	assert.Greater(t, traffic.Entropy, 90.0)
	assert.Regexp(t, `icmp_in_high_anomalous .* \d+ addresses`, me.show())
}

func TestForkStormIsTracedToItsCommand(t *testing.T) {
	t.Parallel()
	if !isolated(t) {
		return
	}
	me, service := installService(t)
	service.startDaemon()
	awaitSamples(t, systemFeed, 125, "rootprocs")

	// It holds 200 children, and then makes at most 30,000 that end at once. Its name would clear a terminal.
	script := filepath.Join(t.TempDir(), "storm\x1b[2J")
	require.NoError(t, os.WriteFile(script, []byte(`#!/bin/sh
i=0; while [ $i -lt 200 ]; do sleep 120 & /bin/true; i=$((i+1)); done
while [ $i -lt 30000 ]; do /bin/true; i=$((i+1)); done
wait
`), 0o700))
	storm := exec.Command(script, "--password=swordfish")
	storm.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	require.NoError(t, storm.Start())
	const name = `storm\x1b[2J`
	me.await("rootprocs_high_anomalous")
	var look *evidence.Processes
	testenv.Eventually(t, "a look at the storm", func() bool {
		look = me.state("procs").Episode.Processes
		return look != nil && slices.ContainsFunc(look.Forkers, func(s evidence.Share) bool { return s.Name == name })
	})
	report := me.show("procs")
	require.NoError(t, syscall.Kill(-storm.Process.Pid, syscall.SIGKILL))
	require.Error(t, storm.Wait())

	assert.Equal(t, evidence.Share{Name: "sleep", Value: look.Commands[0].Value, Parent: name}, look.Commands[0])
	assert.Equal(t, evidence.Change{Name: "sleep", Now: look.Commands[0].Value}, look.Changes[0])
	assert.Equal(t, "root", look.Users[0].Name)
	assert.Contains(t, report, "started by "+name)
	for _, output := range []string{report, me.show(), me.show("--json")} {
		assert.NotContains(t, output, "\x1b")
		assert.NotContains(t, output, "swordfish")
	}

	stranger := account{t: t, bin: me.bin, user: &syscall.Credential{Uid: userID, Gid: userID}, env: []string{"HOME=/run/home"}}
	report = stranger.show("rootprocs")
	assert.Contains(t, report, "rootprocs_high_anomalous")
	assert.Contains(t, report, "sudo")
	assert.NotContains(t, report, "sleep")

	code, output := me.run("envd", "show", "incoming.ww")
	assert.Equal(t, 2, code)
	assert.Contains(t, output, "did you mean incoming.www?")
}

func newAccount(t *testing.T) (me account, stateDir string) {
	dir := t.TempDir()
	return account{t: t, bin: testenv.BinDir(t, "envd", "envagent"), env: []string{statedir.EnvVar + "=" + dir}}, dir
}

func (a account) show(args ...string) string {
	a.t.Helper()
	code, output := a.run("envd", append([]string{"show"}, args...)...)
	require.Zero(a.t, code, output)
	return output
}

func (a account) state(observable string) (s evidence.State) {
	a.t.Helper()
	require.NoError(a.t, json.Unmarshal([]byte(a.show(observable, "--json")), &s))
	require.NotNil(a.t, s.Episode)
	return s
}

// joinTestNetwork links the test's namespace to a new one that owns all other addresses of the
// network. It returns a function that pings the test's own address from one of them. The links have
// no IPv6 addresses, so that no router solicitation falls into a burst.
func joinTestNetwork(t *testing.T) (ping func(from netip.Addr)) {
	ip := func(commands string) error {
		cmd := exec.Command("ip", "-batch", "-")
		cmd.Stdin = strings.NewReader(commands)
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, output)
		}
		return nil
	}
	home, err := os.Open("/proc/thread-self/ns/net")
	require.NoError(t, err)
	defer home.Close()
	var conn net.PacketConn
	made := make(chan error)
	go func() {
		runtime.LockOSThread() // The thread ends with the goroutine. The socket keeps its namespace alive.
		err := unix.Unshare(unix.CLONE_NEWNET)
		if err == nil {
			err = ip(fmt.Sprintf(`link add far type veth peer name near netns /proc/%d/fd/%d
address add %s/24 dev far
link set far addrgenmode none
link set far up
link set lo up
route add local 198.18.1.0/24 dev lo
route add local 198.18.2.0/24 dev lo
`, os.Getpid(), home.Fd(), loneSender))
		}
		if err == nil {
			conn, err = net.ListenPacket("ip4:icmp", "0.0.0.0")
		}
		made <- err
	}()
	require.NoError(t, <-made)
	t.Cleanup(func() { _ = conn.Close() })
	require.NoError(t, ip("address add "+watchedHost+"/24 dev near\nlink set near addrgenmode none\nlink set near up\nroute add 198.18.0.0/16 via "+loneSender+"\n"))

	echo, err := (&icmp.Message{Type: ipv4.ICMPTypeEcho, Body: &icmp.Echo{ID: 1}}).Marshal(nil)
	require.NoError(t, err)
	sender := ipv4.NewPacketConn(conn)
	return func(from netip.Addr) {
		_, err := sender.WriteTo(echo, &ipv4.ControlMessage{Src: from.AsSlice()}, &net.IPAddr{IP: net.ParseIP(watchedHost)})
		require.NoError(t, err)
	}
}

package sensors

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"homeostat/internal/testutil/testenv"
)

func listen(t *testing.T, address string) net.Listener {
	listener, err := net.Listen("tcp", address)
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func TestNewPortIsToldWithItsProcessAndKnownOnesSurviveARestart(t *testing.T) {
	if !inChild(t, isolated) {
		return
	}
	isolate(t)
	f, state := newFixture(t), t.TempDir()
	restart := func() {
		settings := f.settings()
		settings.Root, settings.StateDir, settings.Packets.Off = "/", state, true
		f.host = newHost(t, settings)
	}
	settled := func() result { f.sample(); f.sample(); return f.sample() }
	listen(t, ":22")
	restart()
	settled().is("new_ports", 0)

	listen(t, "127.0.0.1:0")
	brief := listen(t, ":2121")
	f.sample().is("new_ports", 0)
	f.sample().is("new_ports", 0)
	require.NoError(t, brief.Close())
	got := settled()
	got.is("new_ports", 0)
	got.is("new_local_ports", 0)

	listen(t, ":4444")
	local := listen(t, "127.0.0.1:6379")
	got = settled()
	got.is("new_ports", 1)
	got.is("new_local_ports", 1)
	command, err := os.ReadFile("/proc/self/comm")
	require.NoError(t, err)
	require.Equal(t, fmt.Sprintf("[::]:4444, of %s (process 1, user 0)", strings.TrimSpace(string(command))), got.details("new_ports"))
	f.seconds.Add(1800)
	settled().is("new_ports", 0)

	random := listen(t, ":0")
	settled().is("new_ports", 1)
	require.NoError(t, random.Close())
	listen(t, ":0")
	settled().is("new_ports", 0) // It is the same program.

	require.NoError(t, local.Close())
	listen(t, "0.0.0.0:6379")
	restart()
	got = settled()
	got.is("new_ports", 1)
	require.Contains(t, got.details("new_ports"), ":6379, of")
}

func TestListenOverflowNamesTheListener(t *testing.T) {
	if !inChild(t, isolated) {
		return
	}
	isolate(t)
	listen(t, "127.0.0.1:81")
	raw, err := listen(t, "127.0.0.1:80").(*net.TCPListener).SyscallConn()
	require.NoError(t, err)
	require.NoError(t, raw.Control(func(fd uintptr) { require.NoError(t, unix.Listen(int(fd), 1)) }))
	host := newHost(t, Settings{Packets: Packets{Off: true}})
	sample(t, host, time.Minute).unknown("listen_overflows")
	sample(t, host, time.Minute).is("listen_overflows", 0)
	var got result
	testenv.Eventually(t, "an overflow", func() bool {
		if client, err := net.DialTimeout("tcp", "127.0.0.1:80", 20*time.Millisecond); err == nil {
			t.Cleanup(func() { _ = client.Close() })
		}
		got = sample(t, host, time.Minute)
		return got.value("listen_overflows") > 0
	})
	require.Regexp(t, `^127.0.0.1:80, of \S+ \(process 1, user 0\): its queue of 1 is full$`, got.details("listen_overflows"))
}

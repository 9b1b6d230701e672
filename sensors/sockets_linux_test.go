package sensors

import (
	"bufio"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"homeostat/internal/testutil/testenv"
)

// connect holds count connections to a new listener on a loopback address, and returns its port.
func connect(t testing.TB, address string, count int) uint16 {
	listener, err := net.Listen("tcp", net.JoinHostPort(address, "0"))
	if err != nil {
		testenv.Unavailable(t, "no loopback at %s: %v", address, err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	for range count {
		client, err := net.Dial("tcp", listener.Addr().String())
		require.NoError(t, err)
		server, err := listener.Accept()
		require.NoError(t, err)
		t.Cleanup(func() {
			_ = client.(*net.TCPConn).SetLinger(0) // leaves nothing in TIME_WAIT
			_ = client.Close()
			_ = server.Close()
		})
	}
	return netip.MustParseAddrPort(listener.Addr().String()).Port()
}

// procOnly is a root that leads to this host's files, so that sock_diag is not used.
func procOnly(t *testing.T) string {
	root := t.TempDir()
	require.NoError(t, os.Symlink("/proc", filepath.Join(root, "proc")))
	return root
}

func TestConnectionsAreCountedAndListenersAreNot(t *testing.T) {
	if !inChild(t, isolated) {
		return
	}
	isolate(t)
	datagrams, err := net.ListenPacket("udp", "127.0.0.1:137")
	require.NoError(t, err)
	defer datagrams.Close()
	for _, address := range []string{"127.0.0.1:137", "[::1]:137", "127.0.0.1:80"} {
		client, err := net.Dial("udp", address)
		require.NoError(t, err)
		defer client.Close()
	}
	four := connect(t, "127.0.0.1", 300)
	ports := map[string]uint16{"four": four, "again": four, "six": connect(t, "::1", 7), "idle": connect(t, "127.0.0.1", 0)}
	for _, root := range []string{"/", procOnly(t)} {
		got := sample(t, newHost(t, Settings{Root: root, Ports: ports}), time.Minute)
		for name, want := range map[string]float64{
			"four_in": 300, "four_out": 300, "again_in": 300, "six_in": 7, "six_out": 7, "idle_in": 0,
			"netbiosns_out": 2, "netbiosns_in": 0, "www_out": 0,
		} {
			got.is(name, want)
		}
		require.Empty(t, got.health("sockets").Note)
	}
}

func TestConnectionsInContainersAreCountedOnce(t *testing.T) {
	if !inChild(t, isolated) {
		return
	}
	isolate(t)
	ports := map[string]uint16{}
	func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		home, err := os.Open("/proc/thread-self/ns/net")
		require.NoError(t, err)
		defer home.Close()
		require.NoError(t, unix.Unshare(unix.CLONE_NEWNET))
		defer func() { require.NoError(t, unix.Setns(int(home.Fd()), unix.CLONE_NEWNET)) }()
		require.NoError(t, exec.Command(testenv.NeedProgram(t, "ip"), "link", "set", "lo", "up").Run())
		ports["boxed"] = connect(t, "127.0.0.1", 25)
		start(t, exec.Command("sleep", "600"))
		start(t, exec.Command("sleep", "600"))
	}()
	check := func() {
		host := newHost(t, Settings{Ports: ports})
		for range 3 {
			got := sample(t, host, time.Minute)
			got.is("boxed_in", 25)
			require.Contains(t, got.health("sockets").Note, "include")
		}
	}
	check()
	asNobody(t, check)
}

const socketRow = "   0: 0100007F:0050 0200007F:D431 01 00000000:00000000\n"

func (f *fixture) socketTable(rows int) {
	f.write("proc/net/udp", "heading\n")
	file, err := os.Create(filepath.Join(f.root, "proc/net/tcp"))
	require.NoError(f, err)
	table := bufio.NewWriter(file)
	fmt.Fprintln(table, "heading")
	for range rows / 1000 {
		_, _ = table.WriteString(strings.Repeat(socketRow, 1000)) // Flush reports any error
	}
	require.NoError(f, table.Flush())
	require.NoError(f, file.Close())
}

func TestBulkAMillionSocketsAreCountedWithoutHoldingThem(t *testing.T) {
	f := newFixture(t)
	f.socketTable(1e6)
	f.host.runners["sockets"].timeout = time.Minute // for a loaded machine
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f.sample().is("www_in", 1e6)
	runtime.ReadMemStats(&after)
	require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(1e6), "less than a byte a socket")
}

func TestTruncatedSocketTableGivesNoCount(t *testing.T) {
	f := newFixture(t)
	f.write("proc/net/udp", "heading\n")
	f.write("proc/net/tcp", "heading\n"+socketRow+socketRow[:25])
	got := f.sample()
	got.unknown("www_in")
	require.Contains(t, got.health("sockets").Detail, "row 2")
}

func TestContainerIsCountedWholeWhenAProcessInItEndsMidRead(t *testing.T) {
	f := newFixture(t)
	f.socketTable(0)
	f.process(1, "init", "S")
	for _, table := range []string{"tcp", "tcp6", "udp"} {
		f.write("container/"+table, "heading\n"+socketRow)
	}
	f.process(2, "brief", "S")
	f.process(3, "lasting", "S")
	require.NoError(t, os.Symlink("../../container", filepath.Join(f.root, "proc/3/net")))
	// Of process 2, only the first table is still there when it is opened.
	require.NoError(t, os.Mkdir(filepath.Join(f.root, "proc/2/net"), 0o755))
	require.NoError(t, os.Link(filepath.Join(f.root, "container/tcp"), filepath.Join(f.root, "proc/2/net/tcp")))
	f.sample().is("www_in", 2)
}

func BenchmarkAMillionRowsOfProcNet(b *testing.B) {
	f := newFixture(b)
	f.socketTable(1e6)
	b.ReportAllocs()
	for b.Loop() {
		f.sample().is("www_in", 1e6)
	}
}

func TestCountsAndPeersFollowEveryChangeThoughSocketsAreNotAlwaysListed(t *testing.T) {
	if !inChild(t, isolated) {
		return
	}
	isolate(t)
	listener, err := net.Listen("tcp", "127.0.0.1:80")
	require.NoError(t, err)
	defer listener.Close()
	var open [][2]net.Conn
	random := rand.New(rand.NewPCG(1, 2))
	dial := func() {
		dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, byte(2+random.IntN(8)))}}
		client, err := dialer.Dial("tcp", "127.0.0.1:80")
		require.NoError(t, err)
		server, err := listener.Accept()
		require.NoError(t, err)
		open = append(open, [2]net.Conn{client, server})
	}
	end := func(linger int) {
		if len(open) > 0 {
			require.NoError(t, errors.Join(open[0][0].(*net.TCPConn).SetLinger(linger), open[0][0].Close(), open[0][1].Close()))
			open = open[1:]
		}
	}
	changes := []func(){func() {}, func() {}, dial, dial, func() { end(0) }, func() { end(-1) }, func() { end(0); dial() }}
	live, always := newHost(t, Settings{}), newHost(t, Settings{Root: procOnly(t)})
	for step := range 120 {
		changes[random.IntN(len(changes))]()
		got, want := sample(t, live, time.Minute), sample(t, always, time.Minute)
		for _, name := range []string{"www_in", "www_out"} {
			wanted, _ := want.find(name)
			found, _ := got.find(name)
			got.is(name, want.value(name))
			if wanted.Sources != nil {
				require.Equal(t, wanted.Sources.Addresses, found.Sources.Addresses, "step %d", step)
				require.Equal(t, wanted.Sources.Handshakes, found.Sources.Handshakes, "step %d", step)
			}
		}
	}
}

package packets

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"homeostat/internal/testutil/testenv"
	"homeostat/internal/testutil/workload"
	"homeostat/sensors/internal/sensing"
	"homeostat/sensors/internal/sockets"
)

// isolated runs the test again in namespaces of its own, under wrapper, and reports whether this is that run.
func isolated(t *testing.T, wrapper ...string) bool {
	const mark = "HOMEOSTAT_TEST_ISOLATED"
	if os.Getenv(mark) != "" {
		return true
	}
	testenv.NeedRoot(t)
	testenv.NeedProgram(t, "ip")
	t.Parallel()
	cmd := workload.Isolated(t.Context(), "env", append(wrapper, os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")...)
	cmd.Env = append(os.Environ(), mark+"=1", "GORACE=atexit_sleep_ms=0")
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	if strings.Contains(string(output), "--- SKIP") {
		testenv.Unavailable(t, "%s", output)
	}
	return false
}

// lab is a sensor whose clock gains a second a sample, so that rates are counts. Frames sent into
// the link "far" arrive on eth0. Both are in the test's namespace, but the sensor ignores "far".
type lab struct {
	*testing.T
	sensor  *Sensor
	seconds int64
	socket  int
}

const quiet = "echo 1 >/proc/sys/net/ipv6/conf/default/disable_ipv6; echo 0 >/proc/sys/net/ipv4/ip_forward; "

// wire makes a pair of links, of which near has the address 02:00:00:00:00:01.
func wire(near, far string) string {
	return fmt.Sprintf("ip link add %[1]s address 02:00:00:00:00:01 up type veth peer name %[2]s; ip link set %[2]s up; ", near, far)
}

func newLab(t *testing.T, options Options, script string) *lab {
	if options.Interfaces == nil {
		options.Interfaces = []string{"eth*", "br*", "bond*", "mac*", "tun*"}
	}
	if options.CPUPercent == 0 {
		options.CPUPercent = 100
	}
	socket, err := unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_CLOEXEC, 0)
	require.NoError(t, err)
	l := &lab{T: t, sensor: New(sockets.Services(nil), options), socket: socket}
	l.sh(quiet + wire("eth0", "far") + script)
	l.sample()
	return l
}

func (l *lab) sh(script string) {
	output, err := exec.Command("sh", "-ec", script).CombinedOutput()
	if strings.Contains(string(output), "Unknown device type") {
		testenv.Unavailable(l, "the kernel lacks a kind of device that this needs: %s", script)
	}
	require.NoError(l, err, "%s", output)
}

func (l *lab) send(times int, frame []byte) {
	device, err := net.InterfaceByName("far")
	require.NoError(l, err)
	for range times {
		if err := unix.Sendto(l.socket, frame, 0, &unix.SockaddrLinklayer{Ifindex: device.Index}); err != nil {
			l.Fatal(err)
		}
	}
}

func (l *lab) sample() (counts map[string]float64, report sensing.Report) {
	l.seconds++
	ctx, cancel := context.WithTimeout(l.Context(), time.Minute)
	defer cancel()
	report, err := l.sensor.Read(ctx, sensing.Round{Budget: 90 * time.Millisecond, Now: func() time.Time { return time.Unix(l.seconds, 0) }})
	require.NoError(l, err)
	counts = map[string]float64{}
	for _, r := range report.Readings {
		if r.Value != 0 {
			counts[r.Name] = r.Value
		}
	}
	return counts, report
}

// expect repeats traffic until one sample has just these counts, since links take a moment to come up.
func (l *lab) expect(want map[string]float64, traffic func()) (report sensing.Report) {
	l.Helper()
	testenv.Eventually(l, fmt.Sprint(want), func() bool {
		var got map[string]float64
		l.sample()
		traffic()
		got, report = l.sample()
		l.Log(got)
		return fmt.Sprint(got) == fmt.Sprint(want)
	})
	return report
}

func ping(to string) []byte { return ip(there, to, ipICMP, echoReply()) }

func address(link string) string {
	return fmt.Sprintf("ip addr add %s/24 dev %[2]s; ip link set %[2]s up; ip neigh add %s lladdr 02:00:00:00:00:02 dev %[2]s; ", here, link, there)
}

// exchange sends ten datagrams to a closed port, each of which the kernel answers.
func (l *lab) exchange(to byte, tags ...int) {
	l.Helper()
	l.sh("echo 0 >/proc/sys/net/ipv4/icmp_ratemask")
	l.expect(map[string]float64{"udp_in": 10, "icmp_out": 10}, func() {
		l.send(10, ethernet(to, ip(there, here, ipUDP, udp(40000, 9)), tags...))
	})
}

func TestLivePacketsFallInTheSampleInWhichTheyArrived(t *testing.T) {
	if !isolated(t) {
		return
	}
	l := newLab(t, Options{}, "")
	report := l.expect(map[string]float64{"icmp_in": 12}, func() { l.send(12, ethernet(1, ping(here))) })
	require.Equal(t, there, report.Readings[0].Sources.Addresses[0].Key.String())
	require.Len(t, report.Readings, len(l.sensor.Observables())*2/3, "a host that does not forward has no series for it")
	for name, s := range specimens() {
		if len(s.counts) == 0 || !strings.HasSuffix(s.counts[len(s.counts)-1], "_in") {
			continue
		}
		want := map[string]float64{}
		for _, observable := range s.counts {
			want[observable] = 3
		}
		for _, tags := range [][]int{nil, {etherVLAN}, {etherQinQ, etherVLAN}} {
			l.send(1, ethernet(1, s.packet, tags...))
		}
		l.send(1, ethernet(9, s.packet)) // for another host
		got, _ := l.sample()
		require.Equal(t, want, got, name)
	}
}

func TestCountedOnceAcrossABridge(t *testing.T) {
	if !isolated(t) {
		return
	}
	l := newLab(t, Options{}, wire("eth1", "far1")+wire("eth2", "far2")+
		"ip link add br0 address 02:00:00:00:00:07 type bridge mcast_snooping 0; for i in 0 1 2; do ip link set eth$i master br0; done; "+address("br0"))
	l.exchange(7)
	// The bridge floods this to both other ports.
	l.expect(map[string]float64{"icmp_fwd": 10}, func() { l.send(10, ethernet(9, ping(beyond))) })
}

func TestCountedOnceAcrossAMacvlan(t *testing.T) {
	if isolated(t) {
		newLab(t, Options{}, "ip link add mac0 link eth0 address 02:00:00:00:00:07 type macvlan; "+address("mac0")).exchange(7)
	}
}

func TestKernelLeavesOutATrunksTaggedPackets(t *testing.T) {
	if !isolated(t) {
		return
	}
	l := newLab(t, Options{}, "")
	device, err := net.InterfaceByName("eth0")
	require.NoError(t, err)
	c := l.sensor.capture
	report := l.expect(map[string]float64{"icmp_in": 3}, func() {
		program, err := filter(&topology{roles: map[int]role{device.Index: trunk}}, 1)
		require.NoError(t, err)
		require.NoError(t, c.ring.setFilter(program))
		l.send(3, ethernet(1, ping(here)))
		l.send(5, ethernet(1, ping(here), etherVLAN))
	})
	require.Empty(t, report.Notes)
}

func TestForwardingFollowsLinksAndAddressesAsTheyChange(t *testing.T) {
	if !isolated(t) {
		return
	}
	l := newLab(t, Options{}, address("eth0"))
	traffic := func() {
		l.send(4, ethernet(1, ping(here)))
		l.send(6, ethernet(1, ping(beyond)))
	}
	l.sh(wire("eth1", "far1") + "ip addr add 198.51.100.1/24 dev eth1; ip neigh add " + beyond + " lladdr 02:00:00:00:00:09 dev eth1; echo 1 >/proc/sys/net/ipv4/ip_forward")
	l.expect(map[string]float64{"icmp_in": 4, "icmp_fwd": 6}, traffic)
	l.sh("ip addr add " + beyond + "/32 dev eth0")
	l.expect(map[string]float64{"icmp_in": 10}, traffic)
	l.sh("ip link del eth1; ip link del eth0;" + wire("eth2", "far") + address("eth2"))
	l.exchange(1)
}

func TestTunnelsRawIPIsCounted(t *testing.T) {
	if !isolated(t) {
		return
	}
	l := newLab(t, Options{}, "ip tuntap add tun0 mode tun; ip link set tun0 up")
	tunnel, err := unix.Open("/dev/net/tun", unix.O_RDWR, 0)
	require.NoError(t, err)
	request, err := unix.NewIfreq("tun0")
	require.NoError(t, err)
	request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
	require.NoError(t, unix.IoctlIfreq(tunnel, unix.TUNSETIFF, request))
	report := l.expect(map[string]float64{"icmp_in": 1, "tcpack_in": 1}, func() {
		for _, packet := range [][]byte{ping(here), ip(there6, here6, ipTCP, tcp(1, 2, tcpACK), make([]byte, 3000))} {
			_, err := unix.Write(tunnel, packet)
			require.NoError(t, err)
		}
	})
	require.Contains(t, fmt.Sprint(report.Notes), "GRO", "a packet longer than its link allows was merged")
}

func TestLoopbackCountsOnlyWhenAskedFor(t *testing.T) {
	if !isolated(t) {
		return
	}
	l := newLab(t, Options{Interfaces: []string{}}, "")
	knock := func() {
		_, err := net.Dial("tcp", "127.0.0.1:80")
		require.Error(t, err)
	}
	knock()
	got, _ := l.sample()
	require.Empty(t, got)
	l.sensor = New(sockets.Services(nil), Options{Loopback: true})
	l.expect(map[string]float64{"tcpsyn_in": 1, "tcpsyn_out": 1, "www_new_in": 1, "www_new_out": 1, "tcprst_in": 1, "tcprst_out": 1}, knock)
}

func TestDropsAreShownAndMadeUpFor(t *testing.T) {
	if !isolated(t) {
		return
	}
	const flood = 100_000
	l := newLab(t, Options{}, "")
	calm := ethernet(1, ip(there, here, ipUDP, udp(1, 2)))
	l.expect(map[string]float64{"udp_in": 1}, func() { l.send(1, calm) })
	l.sensor.capture.mu.Lock() // as if the daemon were starved of CPU
	l.send(flood, ethernet(1, ping(here)))
	l.sensor.capture.mu.Unlock()
	got, report := l.sample()
	require.InDelta(t, flood, got["icmp_in"], 1)
	require.InEpsilon(t, flood, report.Readings[0].Sources.Addresses[0].Count, 0.01)
	require.Regexp(t, `dropped \d+ of 100000 packets`, report.Notes)
	l.send(5, calm)
	got, report = l.sample()
	require.Equal(t, map[string]float64{"udp_in": 5}, got)
	require.Empty(t, report.Notes)
}

func TestBeyondItsCeilingCaptureSamples(t *testing.T) {
	if !isolated(t) {
		return
	}
	const flood = 200_000
	l, frame := newLab(t, Options{CPUPercent: 0.001}, ""), ethernet(1, ping(here))
	testenv.Eventually(t, "sampling", func() bool {
		l.send(flood/10, frame)
		_, report := l.sample()
		return strings.Contains(fmt.Sprint(report.Notes), "sampling")
	})
	l.send(flood, frame)
	got, _ := l.sample()
	require.InEpsilon(t, flood, got["icmp_in"], 0.5)
	l.expect(map[string]float64{"icmp_in": 7}, func() { l.send(7, frame) })
}

func TestIdleCaptureClosesAndFreesItsSocket(t *testing.T) {
	if !isolated(t) {
		return
	}
	l := newLab(t, Options{}, "")
	l.sh("! ls -l /proc/self/fd/ | grep socket; ip -d link show eth0 | grep 'promiscuity 0'")
	require.NoError(t, errors.Join(unix.Close(l.socket), l.sensor.Close()))
	testenv.Eventually(t, "the socket to close", func() bool {
		table, err := os.ReadFile("/proc/net/packet")
		return err == nil && strings.Count(string(table), "\n") == 1
	})
}

func TestWithoutTheCapabilityOneNoteSaysHowToGrantIt(t *testing.T) {
	if !isolated(t, "setpriv", "--bounding-set=-net_raw", "--inh-caps=-net_raw") {
		return
	}
	_, report := (&lab{T: t, sensor: New(sockets.Services(nil), Options{})}).sample()
	require.Empty(t, report.Readings)
	require.Empty(t, report.Problems)
	require.Len(t, report.Notes, 1)
	require.Contains(t, report.Notes[0], "AmbientCapabilities=CAP_NET_RAW")
}

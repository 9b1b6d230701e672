package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"

	"homeostat/internal/exchange/feed"
	"homeostat/internal/state/statedir"
	"homeostat/sensors"
)

const (
	capturedPackets = 2_000_000
	// packetTurns is how often each program sees the packets. One turn's CPU time varies by a quarter.
	packetTurns = 5
)

// writeCapture makes a file of TCP, UDP and ICMP packets from 3,840 reserved addresses to 192.0.2.1.
// They differ in their first bytes, which tcpdump hashes; otherwise it would be unfairly slow.
func (b bench) writeCapture() (string, error) {
	file, err := os.Create(filepath.Join(b.scratch, "traffic.pcap"))
	if err != nil {
		return "", err
	}
	buffered := bufio.NewWriter(file)
	writer, random := pcapgo.NewWriter(buffered), rand.New(rand.NewPCG(1, 2))
	err = writer.WriteFileHeader(65535, layers.LinkTypeEthernet)
	frame := []byte{
		2, 0, 0, 0, 0, 1, 2, 0, 0, 0, 0, 2, 8, 0,
		0x45, 0, 0, 40, 0, 0, 0, 0, 64, 0, 0, 0, 0, 0, 0, 1, 192, 0, 2, 1,
		0x9c, 0x40, 0, 80, 0, 20, 0, 0, 0, 0, 0, 0, 0x50, 0, 0, 0, 0, 0, 0, 0,
	}
	for i := 0; i < capturedPackets && err == nil; i++ {
		r := random.Uint32()
		frame[23], frame[26], frame[27] = []byte{6, 6, 6, 6, 6, 17, 17, 1}[r&7], byte(240+r>>16%15), byte(r>>8)
		frame[47] = []byte{0x02, 0x10, 0x18, 0x11}[r>>3&3]
		err = writer.WritePacket(gopacket.CaptureInfo{Timestamp: time.UnixMicro(1e15 + int64(i)), CaptureLength: len(frame), Length: len(frame)}, frame)
	}
	return file.Name(), errors.Join(err, buffered.Flush(), file.Close())
}

// tcpdump prints to /dev/null.
func tcpdump(args ...string) *exec.Cmd {
	cmd := exec.Command("tcpdump", append([]string{"-n", "-q"}, args...)...)
	cmd.Env = append(os.Environ(), "TZ=UTC")
	return cmd
}

func spent(cmd *exec.Cmd) time.Duration {
	return cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
}

func against(own, peer time.Duration) string {
	return fmt.Sprintf("%.3f", own.Seconds()/peer.Seconds())
}

func packetFile(b bench) (table, error) {
	path, err := b.writeCapture()
	if err != nil {
		return table{}, err
	}
	var own, peer, floor []time.Duration
	var counts sensors.PacketCounts
	for range packetTurns {
		envd, printer, cat := exec.Command(b.bin+"/envd", "packets", path, "--local", "192.0.2.1", "--json"), tcpdump("-r", path), exec.Command("cat", path)
		output, err := envd.Output()
		if err := errors.Join(err, json.Unmarshal(output, &counts), printer.Run(), cat.Run()); err != nil {
			return table{}, err
		}
		own, peer, floor = append(own, spent(envd)), append(peer, spent(printer)), append(floor, spent(cat))
	}
	return table{fmt.Sprintf("A capture file, of which envd read %d packets, medians", counts.Packets), [][]string{
		{"program", "CPU ms", "against tcpdump"},
		{"envd packets", milliseconds(median(own)), against(median(own), median(peer))},
		{"tcpdump -n -q", milliseconds(median(peer)), "1"},
		{"the floor: cat", milliseconds(median(floor)), against(median(floor), median(peer))},
	}}, nil
}

// packetsLive replays the capture over a veth pair: for the daemon, for tcpdump, and for a tcpdump that decodes nothing.
func packetsLive(b bench) (table, error) {
	path, err := b.writeCapture()
	if err != nil {
		return table{}, err
	}
	const pair = "ip link add near address 02:00:00:00:00:01 up type veth peer name far && ip link set far up"
	if output, err := exec.Command("sh", "-c", pair).CombinedOutput(); err != nil {
		return table{}, fmt.Errorf("%w: %s", err, output)
	}
	defer func() { _ = exec.Command("ip", "link", "del", "near").Run() }() // It goes with the namespace anyway.
	replay := func() *exec.Cmd {
		return exec.Command("tcpreplay", "--topspeed", "--preload-pcap", "-q", "-i", "far", path)
	}
	var own, peer, floor captureCosts
	for range packetTurns {
		daemon, daemonErr := b.daemonUnder(replay())
		printer, printerErr := tcpdumpUnder(replay())
		writer, err := tcpdumpUnder(replay(), "-w", "-")
		if err := errors.Join(daemonErr, printerErr, err); err != nil {
			return table{}, err
		}
		own.add(daemon)
		peer.add(printer)
		floor.add(writer)
	}
	return table{fmt.Sprintf("Live capture of %d packets from tcpreplay --topspeed, medians", capturedPackets), [][]string{
		{"program", "CPU ms", "least", "most", "against tcpdump", "dropped in all", "ever sampled"},
		own.row("envd run", peer), peer.row("tcpdump -n -q", peer), floor.row("the floor: tcpdump -w", peer),
	}}, nil
}

// captureCosts sums up one program's turns.
type captureCosts struct {
	cpu     []time.Duration
	dropped int
	sampled bool
}

func (c *captureCosts) add(turn captureCost) {
	c.cpu, c.dropped, c.sampled = append(c.cpu, turn.cpu), c.dropped+turn.dropped, c.sampled || turn.sampled
}

func (c *captureCosts) row(name string, peer captureCosts) []string {
	return []string{
		name, milliseconds(median(c.cpu)), milliseconds(slices.Min(c.cpu)), milliseconds(slices.Max(c.cpu)),
		against(median(c.cpu), median(peer.cpu)), strconv.Itoa(c.dropped), strconv.FormatBool(c.sampled),
	}
}

// captureCost is what one program made of a replay.
type captureCost struct {
	usage
	dropped int
	sampled bool
}

func numberIn(text, pattern string) (number int) {
	if match := regexp.MustCompile(pattern).FindStringSubmatch(text); match != nil {
		number, _ = strconv.Atoi(match[1]) // The pattern takes only digits.
	}
	return number
}

// daemonUnder measures the whole daemon, with all its other sensors, until a sample after the replay.
func (b bench) daemonUnder(replay *exec.Cmd) (cost captureCost, err error) {
	dir, err := b.folder("packets")
	if err != nil {
		return cost, err
	}
	settings := filepath.Join(dir, "envd.toml")
	if err := os.WriteFile(settings, []byte("[packets]\ninterfaces = [\"near\"]\n"), 0o600); err != nil {
		return cost, err
	}
	daemon, err := b.startEnvd(dir, "--config", settings, "--listen", "off")
	if err != nil {
		return cost, err
	}
	defer daemon.stop()
	before, err := daemon.usage()
	if err != nil {
		return cost, err
	}
	done := make(chan error, 1)
	go func() { done <- replay.Run() }()
	var busiest float64
	for last := false; !last; {
		last = len(done) > 0
		_, sampleErr := daemon.sample()
		f, err := feed.Read(statedir.Under(dir).Run)
		if err := errors.Join(sampleErr, err); err != nil {
			return cost, err
		}
		notices := fmt.Sprint(f.Diagnostics)
		cost.dropped += numberIn(notices, `dropped (\d+) of`)
		cost.sampled = cost.sampled || numberIn(notices, `1 packet in (\d+)`) > 0
		for _, o := range f.Observables {
			if o.Name == "icmp_in" && o.Value != nil {
				busiest = max(busiest, *o.Value)
			}
		}
	}
	cost.usage, err = daemon.usage()
	cost.cpu -= before.cpu
	if busiest < 1000 {
		err = errors.Join(err, errors.New("the daemon did not see the replay"))
	}
	return cost, errors.Join(err, <-done)
}

func tcpdumpUnder(replay *exec.Cmd, args ...string) (captureCost, error) {
	var report bytes.Buffer
	peer := tcpdump(append(args, "-p", "-i", "near")...)
	peer.Stderr = &report
	if err := peer.Start(); err != nil {
		return captureCost{}, err
	}
	time.Sleep(time.Second) // for it to open the interface
	err := replay.Run()
	time.Sleep(1500 * time.Millisecond) // for the kernel to hand over the last packets
	if err := errors.Join(err, peer.Process.Signal(syscall.SIGINT), peer.Wait()); err != nil {
		return captureCost{}, fmt.Errorf("%w: %s", err, &report)
	}
	return captureCost{usage: usage{cpu: spent(peer)}, dropped: numberIn(report.String(), `(\d+) packets dropped by kernel`)}, nil
}

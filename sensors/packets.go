package sensors

import (
	"cmp"
	"fmt"
	"io"
	"net/netip"
	"path"
	"path/filepath"
	"slices"

	"homeostat/sensors/internal/packets"
	"homeostat/sensors/internal/sockets"
)

// Packets are the settings of packet capture. The zero value captures on every interface but
// loopback, if the process has CAP_NET_RAW.
type Packets struct {
	Off      bool `toml:"off"`
	Loopback bool `toml:"loopback"`
	// Interfaces holds names or globs of the interfaces to count on; empty means all.
	Interfaces []string `toml:"interfaces"`
	// CPUPercent is the share of one core beyond which packets are sampled; 0 means 5.
	CPUPercent float64 `toml:"cpu_percent"`
}

func (p Packets) problems() (problems []error) {
	if !(p.CPUPercent >= 0 && p.CPUPercent <= 100) {
		problems = append(problems, fmt.Errorf("packets: cpu_percent is %v; give a share of one core, above 0 and up to 100", p.CPUPercent))
	}
	for _, pattern := range p.Interfaces {
		if _, err := path.Match(pattern, ""); err != nil || pattern == "" {
			problems = append(problems, fmt.Errorf(`packets: interface %.70q is not a name or a glob; write it like "eth0" or "en*"`, pattern))
		}
	}
	return problems
}

// packetPlans is empty where there is nothing to capture: a root other than / has no network.
func (s Settings) packetPlans() []plan {
	if s.Packets.Off || filepath.Clean(cmp.Or(s.Root, "/")) != "/" {
		return nil
	}
	options := packets.Options{Loopback: s.Packets.Loopback, Interfaces: slices.Clone(s.Packets.Interfaces), CPUPercent: s.Packets.CPUPercent}
	return []plan{{name: "packets", sensor: packets.New(sockets.Services(s.Ports), options), definition: fmt.Sprint(s.Ports, options), peers: true}}
}

// PacketCounts is what a capture file holds.
type PacketCounts = packets.FileCounts

// CountPackets classifies a pcap or pcapng file, gzipped or not, as the packet sensor of a host with
// the local addresses would. ports is as in Settings. A file that is cut off or damaged gives
// what came before, and a warning.
func CountPackets(file io.Reader, local []netip.Prefix, ports map[string]uint16) (PacketCounts, error) {
	return packets.CountFile(file, local, sockets.Services(ports))
}

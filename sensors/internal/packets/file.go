package packets

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net/netip"
	"slices"

	"homeostat/sensors/internal/capfile"
	"homeostat/sensors/internal/sockets"
)

// FileCounts is what a capture file holds.
type FileCounts struct {
	// Packets is the number of records read, whatever they hold.
	Packets int64 `json:"packets"`
	// Counts has the packets of every observable, by name.
	Counts map[string]int64 `json:"counts"`
	// Warnings say what could not be read.
	Warnings []string `json:"warnings,omitempty"`
}

// CountFile classifies a capture as seen by the host that has the local addresses.
// A file that is cut off or damaged gives what came before, and a warning.
func CountFile(file io.Reader, local []netip.Prefix, services []sockets.Service) (FileCounts, error) {
	records, err := capfile.Open(file)
	if err != nil {
		return FileCounts{}, err
	}
	result, counts, foreign := FileCounts{Counts: map[string]int64{}}, newCounter(services), map[uint16]int64{}
	counts.anonymous = true
	var h header
	for {
		var link uint16
		var frame []byte
		if link, frame, err = records.Next(); err != nil {
			break
		}
		result.Packets++
		if etherType, data, known := unwrap(link, frame); !known {
			foreign[link]++
		} else if h.decode(etherType, data) {
			counts.addByAddress(&h, local)
		}
	}
	if errors.Is(err, capfile.ErrCutOff) || errors.Is(err, capfile.ErrDamaged) {
		result.Warnings = append(result.Warnings, fmt.Sprintf("%v; the counts cover the packets before that, %d in all", err, result.Packets))
	} else if !errors.Is(err, io.EOF) {
		return FileCounts{}, err
	}
	for _, link := range slices.Sorted(maps.Keys(foreign)) {
		result.Warnings = append(result.Warnings, fmt.Sprintf("link type %d is not supported, so its packets, %d in all, are not classified; capture with `tcpdump -i any`", link, foreign[link]))
	}
	for i, observable := range observables(services) {
		result.Counts[observable.Name] = int64(counts.flows[i].packets)
	}
	return result, nil
}

func (c *counter) addByAddress(h *header, local []netip.Prefix) {
	source, destination := netip.AddrFrom16(h.source).Unmap(), netip.AddrFrom16(h.destination).Unmap()
	var to, from bool
	for _, prefix := range local {
		to, from = to || prefix.Contains(destination), from || prefix.Contains(source)
	}
	if to {
		c.add(h, in, 1)
	}
	if from {
		c.add(h, out, 1)
	}
	if !to && !from && !h.toGroup() {
		c.add(h, forwarded, 1)
	}
}

// Link types, from https://www.tcpdump.org/linktypes.html. Old files give raw IP their own system's number.
const (
	linkNull, linkLoop                  = 0, 108
	linkEthernet                        = 1
	linkRaw, linkOldRaw, linkOpenBSDRaw = 101, 12, 14
	linkIPv4, linkIPv6                  = 228, 229
	linkCooked, linkCooked2             = 113, 276
)

// unwrap takes off a link's header. A frame too short for it has EtherType 0.
func unwrap(link uint16, frame []byte) (etherType uint16, data []byte, known bool) {
	typeAt := func(offset, headerSize int) (uint16, []byte, bool) {
		if len(frame) < headerSize {
			return 0, nil, true
		}
		return bigEndian.Uint16(frame[offset:]), frame[headerSize:], true
	}
	switch link {
	case linkEthernet:
		return typeAt(12, 14)
	case linkCooked:
		return typeAt(14, 16)
	case linkCooked2:
		return typeAt(0, 20)
	case linkNull, linkLoop:
		frame = skip(frame, 4) // an address family, whose number and byte order vary by system
	case linkRaw, linkOldRaw, linkOpenBSDRaw, linkIPv4, linkIPv6:
	default:
		return 0, nil, false
	}
	if len(frame) > 0 && frame[0]>>4 == 6 {
		return etherIPv6, frame, true
	}
	return etherIPv4, frame, true
}

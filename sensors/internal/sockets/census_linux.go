package sockets

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

const (
	// maxRemembered bounds the connections that are kept from one sample to the next, at 20 bytes each.
	maxRemembered = 1 << 16
	// maxReuses is for how many samples a census can stand, in case something has changed that no counter shows.
	maxReuses = 15
)

// counters are those of a network namespace that move when a TCP connection opens, ends or fails to complete
// its handshake. They cost microseconds, where listing the sockets is a walk through those of all namespaces.
type counters struct {
	// These are the sockets that exist, by sockstat.
	tcp, tcp6, timeWait, udp, udp6 count
	// A half-open connection is in none of the others, but its timer runs out after a second.
	dialled, accepted, established, timeouts count
}

// count is not known if its file cannot be read.
type count struct {
	value uint64
	known bool
}

func (c count) none() bool { return c.known && c.value == 0 }

// readCounters reads a /proc/net folder.
func readCounters(dir string) (c counters) {
	read := func(name string) string {
		text, _ := os.ReadFile(filepath.Join(dir, name)) // Its counts are then unknown.
		return string(text)
	}
	four, six := read("sockstat"), read("sockstat6")
	c.tcp, c.timeWait, c.udp = countAfter(four, "\nTCP: inuse "), countAfter(four, " tw "), countAfter(four, "\nUDP: inuse ")
	c.tcp6, c.udp6 = countAfter(six, "TCP6: inuse "), countAfter(six, "UDP6: inuse ")
	if len(c.tables(tcp)) > 0 {
		snmp := read("snmp")
		c.dialled.value, c.dialled.known = mibCounter(snmp, "Tcp", "ActiveOpens")
		c.accepted.value, c.accepted.known = mibCounter(snmp, "Tcp", "PassiveOpens")
		c.established.value, c.established.known = mibCounter(snmp, "Tcp", "CurrEstab")
		c.timeouts.value, c.timeouts.known = mibCounter(read("netstat"), "TcpExt", "TCPTimeouts")
	}
	return c
}

func countAfter(text, key string) count {
	_, rest, _ := strings.Cut(text, key)
	value, err := strconv.ParseUint(rest[:len(rest)-len(strings.TrimLeft(rest, "0123456789"))], 10, 64)
	return count{value, err == nil}
}

// tables names the files of /proc/net that may list a socket.
func (c counters) tables(p protocol) (names []string) {
	four, six := c.udp.none(), c.udp6.none()
	if p == tcp {
		four, six = c.tcp.none() && c.timeWait.none(), c.tcp6.none() && c.timeWait.none()
	}
	if !four {
		names = append(names, string(p))
	}
	if !six {
		names = append(names, string(p)+"6")
	}
	return names
}

// sameTCP reports whether no TCP connection has opened or ended between two readings.
func (c counters) sameTCP(later counters) bool {
	later.udp, later.udp6 = c.udp, c.udp6
	return c == later
}

// complete reports whether enough is known for sameTCP to be trusted.
func (c counters) complete() bool {
	return c.tcp.known && c.dialled.known && c.accepted.known && c.established.known && c.timeouts.known
}

func (c counters) tcpSockets() int { return int(c.tcp.value + c.tcp6.value + c.timeWait.value) }

// census is the TCP connections on watched ports that a namespace had just after its counters were read.
type census struct {
	counters    counters
	connections []ends
	// reuses is how many more samples it can stand for. It is 0 for one that is incomplete, or saw a handshake under way.
	reuses int
}

// stands reports whether the namespace, whose counters now read so, still has just these connections.
func (c *census) stands(now counters) bool { return c.reuses > 0 && c.counters.sameTCP(now) }

package packets

import (
	"path"
	"slices"
)

// link is a network interface as the kernel describes it.
type link struct {
	name, kind string
	// master and parent are indexes of links in this namespace, or 0.
	master, parent int
	loopback       bool
	mtu            int
}

// role is what becomes of the packets seen on a link. The kernel shows a packet on every link that
// it crosses, so it is counted only on the topmost, where it meets the host's IP stack.
type role uint8

const (
	counted role = iota
	ignored
	// trunk is counted apart from its tagged packets, which its VLAN devices show again.
	trunk
	// bridgePort matters only for packets that go from port to port.
	bridgePort
	loopback
)

// topology is the host's links and addresses at one moment. It is never changed.
type topology struct {
	roles map[int]role
	links map[int]link
	// stranger is the role of a link that has only just come, or gone.
	stranger  role
	addresses map[[16]byte]bool
	// routes and bridges say in which ways the host passes packets on.
	routes, bridges bool
	// watched is the number of links that the options select.
	watched int
}

func newTopology(links map[int]link, options Options) *topology {
	t := &topology{roles: make(map[int]role, len(links)), links: links}
	if len(options.Interfaces) > 0 {
		t.stranger = ignored
	}
	selected := func(index int) bool {
		l, exists := links[index]
		return exists && options.selects(l)
	}
	for index, l := range links {
		switch {
		case !selected(index):
			t.roles[index] = ignored
			continue
		case l.loopback:
			t.roles[index] = loopback
		case selected(l.master) && links[l.master].kind == "bridge":
			t.roles[index], t.bridges = bridgePort, true
		// Open vSwitch's master device sees no packets; its internal ports are the topmost.
		case selected(l.master) && l.kind != "openvswitch", selected(l.parent) && sharesItsParent(l.kind):
			t.roles[index] = ignored
		default:
			t.roles[index] = counted
		}
		t.watched++
	}
	for index, l := range links {
		if l.kind == "vlan" && selected(index) && selected(l.parent) && t.roles[l.parent] == counted {
			t.roles[l.parent] = trunk
		}
	}
	return t
}

// sharesItsParent reports whether nothing marks a kind's packets on its parent, which then has to count them.
func sharesItsParent(kind string) bool {
	return slices.Contains([]string{"macvlan", "macvtap", "ipvlan", "ipvtap"}, kind)
}

func (t *topology) role(index int) role {
	if r, known := t.roles[index]; known {
		return r
	}
	return t.stranger
}

// merged reports whether a packet is too long to have been one on its link's wire.
func (t *topology) merged(index, length int) bool {
	const leastMTU, linkHeaders = 1280, 32
	if length <= leastMTU {
		return false
	}
	l, known := t.links[index]
	return known && length > l.mtu+linkHeaders
}

func (o Options) selects(l link) bool {
	named := slices.ContainsFunc(o.Interfaces, func(pattern string) bool {
		matched, _ := path.Match(pattern, l.name) // patterns are checked with the settings
		return matched
	})
	if l.loopback {
		return o.Loopback || slices.Contains(o.Interfaces, l.name)
	}
	return named || len(o.Interfaces) == 0
}

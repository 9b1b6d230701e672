package sockets

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"homeostat/sensors/internal/procs"
	"homeostat/sensors/internal/sensing"
)

// maxNamespaces bounds the cost of a sample: each namespace is a walk of the kernel's table.
const maxNamespaces = 256

// source finds connections by sock_diag where it can, and in /proc/net otherwise.
type source struct {
	table      *procs.Table
	namespaces procs.Memo[uint64]
	buffer     []byte
	// censuses are by the mark of their namespace, and 0 for our own. They are of these ports.
	censuses map[uint64]*census
	ports    []uint16
	// room is how many more connections may be remembered in this sample.
	room int
}

func (s *source) scan(ctx context.Context, round sensing.Round, found *tally, report *sensing.Report) error {
	if s.buffer == nil {
		s.buffer = make([]byte, diagBufferSize)
	}
	before := s.censuses
	if !slices.Equal(s.ports, found.ports) || !round.Live() {
		before = nil
	}
	s.censuses, s.ports, s.room = make(map[uint64]*census, len(before)), found.ports, maxRemembered
	last := func(mark uint64) *census {
		s.censuses[mark] = cmp.Or(before[mark], new(census))
		return s.censuses[mark]
	}
	own, err := openNamespace(round, round.Path("proc/net"), last(0), openDiag)
	if err == nil {
		err = s.drain(ctx, own, found)
	}
	if err != nil {
		return err
	}
	others, complete := s.otherNamespaces(round)
	if !complete {
		report.Notef("sockets in containers' network namespaces are not counted, as their processes are hidden from the daemon's user")
	}
	if len(others) > maxNamespaces {
		report.Notef("sockets in containers are not counted, as there are more than %d network namespaces", maxNamespaces)
		return nil
	}
	for mark, pids := range others {
		other, err := reach(round, mark, last(mark), pids)
		if other != nil {
			err = s.drain(ctx, other, found)
		}
		if err != nil {
			return err
		}
	}
	if len(others) > 0 {
		report.Notef("counts include sockets in other network namespaces, such as containers'")
	}
	return nil
}

// namespace is a network namespace with everything open that is needed to count its sockets,
// so that the count no longer depends on any process in it.
type namespace struct {
	// tables lack TCP's if the census still stands.
	tables map[protocol][]*os.File
	// socket is nil where sock_diag is out of reach.
	socket   *diag
	counters counters
	census   *census
}

func openNamespace(round sensing.Round, procNet string, last *census, open func() (diag, error)) (*namespace, error) {
	n := &namespace{tables: map[protocol][]*os.File{}, counters: readCounters(procNet), census: last}
	for _, p := range []protocol{tcp, udp} {
		if p == tcp && last.stands(n.counters) {
			continue
		}
		for _, name := range n.counters.tables(p) {
			path := filepath.Join(procNet, name)
			file, err := os.Open(path)
			if strings.HasSuffix(path, "6") && errors.Is(err, fs.ErrNotExist) {
				continue // a kernel without IPv6
			} else if err != nil {
				n.close()
				return nil, err
			}
			n.tables[p] = append(n.tables[p], file)
		}
	}
	if round.Live() && len(n.tables) > 0 {
		if socket, err := open(); err == nil {
			n.socket = &socket
		}
	}
	return n, nil
}

// drain adds a namespace's connections to found, and closes it.
func (s *source) drain(ctx context.Context, n *namespace, found *tally) (err error) {
	defer n.close()
	if c := n.census; c.stands(n.counters) {
		for i := range c.connections {
			found.addEnds(&c.connections[i], tcp, false)
		}
		c.reuses--
	} else {
		if *c = (census{counters: n.counters, connections: c.connections[:0]}); n.counters.complete() && n.counters.tcpSockets() <= s.room {
			c.reuses = maxReuses
		}
		err = n.scan(ctx, tcp, found.watched(tcp), s.buffer, func(each connection) {
			if watched := found.add(each); watched && each.opening {
				c.reuses = 0
			} else if watched && c.reuses > 0 {
				c.connections = append(c.connections, each.ends())
			}
		})
	}
	if s.room -= len(n.census.connections); err != nil {
		n.census.reuses = 0
		return err
	}
	return n.scan(ctx, udp, found.watched(udp), s.buffer, func(each connection) { found.add(each) })
}

// scan visits at least the connections that have one of the ports.
func (n *namespace) scan(ctx context.Context, p protocol, ports []uint16, buffer []byte, visit func(connection)) error {
	if len(ports) == 0 || len(n.tables[p]) == 0 {
		return nil
	}
	err := errRefused
	if n.socket != nil {
		err = n.socket.scan(ctx, p, ports, buffer, visit)
	}
	if errors.Is(err, errRefused) {
		err = scanProcNet(ctx, n.tables[p], p, buffer, visit)
	}
	return err
}

func (n *namespace) close() {
	for _, tables := range n.tables {
		for _, table := range tables {
			_ = table.Close() // only read
		}
	}
	if n.socket != nil {
		n.socket.close()
	}
}

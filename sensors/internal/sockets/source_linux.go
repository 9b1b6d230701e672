package sockets

import (
	"context"
	"errors"
	"io/fs"
	"os"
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
}

func (s *source) scan(ctx context.Context, round sensing.Round, found *tally, report *sensing.Report) error {
	if s.buffer == nil {
		s.buffer = make([]byte, diagBufferSize)
	}
	own, err := openNamespace(round, round.Path("proc/net"), openDiag)
	if err == nil {
		err = own.drain(ctx, s.buffer, found)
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
		other, err := reach(round, mark, pids)
		if other != nil {
			err = other.drain(ctx, s.buffer, found)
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
	tables map[protocol][]*os.File
	// socket is nil where sock_diag is out of reach.
	socket *diag
}

func openNamespace(round sensing.Round, procNet string, open func() (diag, error)) (*namespace, error) {
	n := &namespace{tables: map[protocol][]*os.File{}}
	for p, paths := range tablesInUse(procNet) {
		for _, path := range paths {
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

// drain adds the namespace's connections to found, and closes it.
func (n *namespace) drain(ctx context.Context, buffer []byte, found *tally) error {
	defer n.close()
	for p, tables := range n.tables {
		ports := found.watched(p)
		if len(ports) == 0 {
			continue
		}
		err := errRefused
		if n.socket != nil {
			err = n.socket.scan(ctx, p, ports, buffer, found.add)
		}
		if errors.Is(err, errRefused) {
			err = scanProcNet(ctx, tables, p, buffer, found.add)
		}
		if err != nil {
			return err
		}
	}
	return nil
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

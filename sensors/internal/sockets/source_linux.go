package sockets

import (
	"context"
	"errors"
	"strconv"

	"homeostat/sensors/internal/probe"
	"homeostat/sensors/internal/procs"
)

// maxNamespaces bounds the cost of a sample: each namespace is a walk of the kernel's table.
const maxNamespaces = 256

// source finds connections by sock_diag where it can, and in /proc/net otherwise.
type source struct {
	table      *procs.Table
	namespaces procs.Memo[uint64]
	buffer     []byte
}

func (s *source) scan(ctx context.Context, round probe.Round, found *tally, report *probe.Report) error {
	if s.buffer == nil {
		s.buffer = make([]byte, diagBufferSize)
	}
	if err := s.scanNamespace(ctx, round, round.Path("proc/net"), openDiag, found); err != nil {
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
	for _, pid := range others {
		dir := round.Path("proc", strconv.Itoa(int(pid)))
		open := func() (diag, error) { return openDiagIn(dir + "/ns/net") }
		if err := s.scanNamespace(ctx, round, dir+"/net", open, found); err != nil && !procs.OutOfSight(err) {
			return err
		}
	}
	if len(others) > 0 {
		report.Notef("counts include sockets in other network namespaces, such as containers'")
	}
	return nil
}

func (s *source) scanNamespace(ctx context.Context, round probe.Round, procNet string, open func() (diag, error), found *tally) error {
	tables := tablesInUse(procNet)
	if len(tables) == 0 {
		return nil
	}
	var socket *diag
	if round.Live() {
		if opened, err := open(); err == nil {
			defer opened.close()
			socket = &opened
		}
	}
	for _, p := range []protocol{tcp, udp} {
		ports := found.watched(p)
		if len(ports) == 0 || len(tables[p]) == 0 {
			continue
		}
		err := errRefused
		if socket != nil {
			err = socket.scan(ctx, p, ports, s.buffer, found.add)
		}
		if errors.Is(err, errRefused) {
			err = scanProcNet(ctx, tables[p], p, s.buffer, found.add)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

//go:build !linux

package sockets

import (
	"context"
	"errors"
	"net/netip"
	"strings"
	"syscall"

	"github.com/shirou/gopsutil/v4/net"

	"homeostat/sensors/internal/procs"
	"homeostat/sensors/internal/sensing"
)

type source struct {
	table *procs.Table
}

func (source) scan(ctx context.Context, _ sensing.Round, found *tally, report *sensing.Report) error {
	sockets, err := net.ConnectionsWithContext(ctx, "inet")
	for _, socket := range sockets {
		if socket.Raddr.Port == 0 {
			continue
		}
		c := connection{tcp, endpoint(socket.Laddr), endpoint(socket.Raddr), strings.HasPrefix(socket.Status, "SYN")}
		if socket.Type == syscall.SOCK_DGRAM {
			c.protocol = udp
		}
		found.add(c)
	}
	if syscall.Geteuid() != 0 {
		report.Notef("other users' sockets are not counted on this system unless the daemon runs as root")
	}
	return err
}

func endpoint(a net.Addr) netip.AddrPort {
	address, _ := netip.ParseAddr(a.IP) // the port alone is enough to count by
	return netip.AddrPortFrom(address.Unmap(), uint16(a.Port))
}

func readListeners(context.Context, []byte) ([]listener, error) { return nil, errors.ErrUnsupported }

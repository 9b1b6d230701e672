package packets

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

var native = binary.NativeEndian

// openChanges returns a file that has something to read whenever links, addresses or forwarding change.
func openChanges() (*os.File, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_ROUTE)
	if err != nil {
		return nil, fmt.Errorf("follow interfaces: %w", err)
	}
	const groups = unix.RTMGRP_LINK | unix.RTMGRP_IPV4_IFADDR | unix.RTMGRP_IPV6_IFADDR |
		1<<(unix.RTNLGRP_IPV4_NETCONF-1) | 1<<(unix.RTNLGRP_IPV6_NETCONF-1)
	if err := unix.Bind(fd, &unix.SockaddrNetlink{Family: unix.AF_NETLINK, Groups: groups}); err != nil {
		return nil, errors.Join(fmt.Errorf("follow interfaces: %w", err), unix.Close(fd))
	}
	return os.NewFile(uintptr(fd), "netlink"), nil
}

// awaitChange returns once there has been a change, having read every notice so far.
func awaitChange(changes *os.File) error {
	raw, err := changes.SyscallConn()
	if err != nil {
		return err
	}
	return raw.Read(func(fd uintptr) (changed bool) {
		// What a notice says does not matter, nor whether some were lost.
		for notice := make([]byte, 1); ; changed = true {
			if _, err := unix.Read(int(fd), notice); err != nil && !errors.Is(err, unix.ENOBUFS) {
				return changed
			}
		}
	})
}

// attributes are those of a netlink message, by type.
type attributes map[uint16][]byte

func parseAttributes(data []byte) attributes {
	found := attributes{}
	for len(data) >= unix.SizeofRtAttr {
		length := int(native.Uint16(data))
		if length < unix.SizeofRtAttr || length > len(data) {
			break
		}
		found[native.Uint16(data[2:])&^unix.NLA_F_NESTED] = data[unix.SizeofRtAttr:length]
		data = skip(data, (length+3)&^3)
	}
	return found
}

func (a attributes) text(kind uint16) string { return strings.TrimRight(string(a[kind]), "\x00") }

func (a attributes) number(kind uint16) int {
	if len(a[kind]) < 4 {
		return 0
	}
	return int(native.Uint32(a[kind]))
}

// dump visits each object of a kind: its fixed header, and its attributes.
func dump(request, headerSize int, visit func(header []byte, a attributes)) error {
	answer, err := syscall.NetlinkRIB(request, unix.AF_UNSPEC)
	if err != nil {
		return fmt.Errorf("list interfaces: %w", err)
	}
	messages, err := syscall.ParseNetlinkMessage(answer)
	for _, m := range messages {
		if m.Header.Type != unix.NLMSG_DONE && len(m.Data) >= headerSize {
			visit(m.Data, parseAttributes(m.Data[headerSize:]))
		}
	}
	return err
}

func readTopology(options Options) (*topology, error) {
	links := map[int]link{}
	linksErr := dump(unix.RTM_GETLINK, unix.SizeofIfInfomsg, func(header []byte, a attributes) {
		l := link{
			name: a.text(unix.IFLA_IFNAME), kind: parseAttributes(a[unix.IFLA_LINKINFO]).text(unix.IFLA_INFO_KIND),
			mtu: a.number(unix.IFLA_MTU), master: a.number(unix.IFLA_MASTER), loopback: native.Uint32(header[8:])&unix.IFF_LOOPBACK != 0,
		}
		if _, elsewhere := a[unix.IFLA_LINK_NETNSID]; !elsewhere {
			l.parent = a.number(unix.IFLA_LINK)
		}
		links[int(native.Uint32(header[4:]))] = l
	})
	t := newTopology(links, options)
	t.addresses = map[[16]byte]bool{}
	addressesErr := dump(unix.RTM_GETADDR, unix.SizeofIfAddrmsg, func(_ []byte, a attributes) {
		own, pointToPoint := a[unix.IFA_LOCAL]
		if !pointToPoint {
			own = a[unix.IFA_ADDRESS]
		}
		if address, ok := netip.AddrFromSlice(own); ok {
			t.addresses[address.As16()] = true
		}
	})
	const netconfHeaderSize, netconfForwarding = 4, 2 // linux/netconf.h
	forwardingErr := dump(unix.RTM_GETNETCONF, netconfHeaderSize, func(header []byte, a attributes) {
		ip := header[0] == unix.AF_INET || header[0] == unix.AF_INET6
		t.routes = t.routes || ip && a.number(netconfForwarding) != 0
	})
	return t, errors.Join(linksErr, addressesErr, forwardingErr)
}

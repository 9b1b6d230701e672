package culprit

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"net/netip"
	"os"
	"regexp"
	"strconv"
	"syscall"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"homeostat/agent/internal/host/proctable"
)

// gateways are those of every routing table, with each next hop of a route that has several.
func gateways() (found []netip.Addr, err error) {
	dump, err := syscall.NetlinkRIB(unix.RTM_GETROUTE, unix.AF_UNSPEC)
	if err != nil {
		return nil, err
	}
	messages, err := syscall.ParseNetlinkMessage(dump)
	for _, m := range messages {
		if m.Header.Type == unix.RTM_NEWROUTE && len(m.Data) >= unix.SizeofRtMsg {
			found = append(found, gatewaysIn(m.Data[unix.SizeofRtMsg:])...)
		}
	}
	return found, err
}

// gatewaysIn reads a route's attributes, as rtnetlink(7) has them.
func gatewaysIn(attributes []byte) (found []netip.Addr) {
	for attribute := range records(attributes, unix.SizeofRtAttr) {
		switch value := attribute[unix.SizeofRtAttr:]; binary.NativeEndian.Uint16(attribute[2:]) {
		case unix.RTA_VIA: // An address family comes first.
			value = value[min(2, len(value)):]
			fallthrough
		case unix.RTA_GATEWAY:
			address, _ := netip.AddrFromSlice(value) // One of another family is nobody's.
			found = append(found, address)
		case unix.RTA_MULTIPATH:
			for hop := range records(value, unix.SizeofRtNexthop) {
				found = append(found, gatewaysIn(hop[unix.SizeofRtNexthop:])...)
			}
		}
	}
	return found
}

// records cuts data into pieces that each begin with their length, and are padded to four bytes.
func records(data []byte, header int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for len(data) >= header {
			length := int(binary.NativeEndian.Uint16(data))
			if length < header || length > len(data) || !yield(data[:length]) {
				return
			}
			data = data[min((length+3)&^3, len(data)):]
		}
	}
}

// session is the title of OpenSSH's process for a user who has logged in. Until then the title ends in brackets, so
// merely connecting earns no protection. Dropbear has no such title, and all its clients count.
var session = regexp.MustCompile(`^sshd(-session)?: [^\s\[]+$|^\S*dropbear( |$)`)

// sshClients are the peers of the sockets that sessions hold, whatever port the server listens on.
func sshClients() (found []netip.Addr, err error) {
	table, err := proctable.Read()
	if err != nil {
		return nil, err
	}
	held := map[string]bool{}
	for _, p := range table {
		if !session.MatchString(p.Command) {
			continue
		}
		folder := "/proc/" + strconv.Itoa(p.PID) + "/fd/"
		descriptors, err := os.ReadDir(folder)
		if errors.Is(err, fs.ErrPermission) {
			return nil, err
		}
		for _, d := range descriptors {
			target, _ := os.Readlink(folder + d.Name()) // It may have been closed.
			held[target] = true
		}
	}
	if len(held) == 0 {
		return nil, nil
	}
	kernel, err := procfs.NewDefaultFS()
	if err != nil {
		return nil, err
	}
	for _, read := range []func() (procfs.NetTCP, error){kernel.NetTCP, kernel.NetTCP6} { //nolint:staticcheck // It is slower than netlink, but is read only before a countermeasure.
		sockets, err := read()
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, s := range sockets {
			if address, ok := netip.AddrFromSlice(s.RemAddr); ok && held[fmt.Sprintf("socket:[%d]", s.Inode)] {
				found = append(found, address)
			}
		}
	}
	return found, nil
}

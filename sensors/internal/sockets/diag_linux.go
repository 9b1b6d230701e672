package sockets

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"

	"golang.org/x/sys/unix"
)

// From linux/inet_diag.h and net/tcp_states.h; see sock_diag(7).
const (
	tcpDiagGetSock  = 18
	requestBytecode = 1
	opJump          = 1
	opLocalPortIs   = 11
	opRemotePortIs  = 12
	socketIDSize    = 48
	diagMessageSize = 72

	stateClosed = 7 // also an unconnected UDP socket
	stateListen = 10
	// connectedStates is every state from ESTABLISHED (1) to NEW_SYN_RECV (12) that has a peer.
	connectedStates uint32 = (1<<13 - 2) &^ (1<<stateClosed | 1<<stateListen)
	// openingStates are SYN_SENT, SYN_RECV and NEW_SYN_RECV.
	openingStates uint32 = 1<<2 | 1<<3 | 1<<12
)

var (
	native = binary.NativeEndian
	// errRefused means that nothing was counted, so another way may still be tried.
	errRefused = errors.New("sock_diag refused")
)

// diag is a sock_diag socket, which sees the network namespace that it was opened in.
type diag struct{ fd int }

func openDiag() (diag, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	return diag{fd}, err
}

func (d diag) close() { _ = unix.Close(d.fd) }

// scan visits at least the connections that have one of the ports at either end.
func (d diag) scan(ctx context.Context, p protocol, ports []uint16, buffer []byte, visit func(connection)) error {
	visited := false
	err := errRefused
	// Kernels before 4.16 reject the filter.
	for _, filter := range [][]byte{portFilter(ports), nil} {
		for _, request := range requests(p, filter) {
			err = d.dump(ctx, request, buffer, func(message []byte) {
				visited = true
				visit(decode(p, message))
			})
			if err != nil {
				break
			}
		}
		if err == nil || visited || ctx.Err() != nil {
			return err
		}
	}
	return fmt.Errorf("%w: %w", errRefused, err)
}

func requests(p protocol, filter []byte) [][]byte {
	if p == tcp {
		// The older form of request covers IPv4 and IPv6 in one walk of the kernel's table, not two.
		body := native.AppendUint32(make([]byte, 4+socketIDSize), connectedStates)
		return [][]byte{request(tcpDiagGetSock, native.AppendUint32(body, 0), filter)}
	}
	var both [][]byte
	for _, family := range []byte{unix.AF_INET, unix.AF_INET6} {
		body := native.AppendUint32([]byte{family, unix.IPPROTO_UDP, 0, 0}, connectedStates)
		both = append(both, request(unix.SOCK_DIAG_BY_FAMILY, append(body, make([]byte, socketIDSize)...), filter))
	}
	return both
}

func request(kind uint16, body, filter []byte) []byte {
	message := append(make([]byte, unix.SizeofNlMsghdr), body...)
	if filter != nil {
		message = native.AppendUint16(message, uint16(unix.SizeofRtAttr+len(filter)))
		message = append(native.AppendUint16(message, requestBytecode), filter...)
	}
	native.PutUint32(message, uint32(len(message)))
	native.PutUint16(message[4:], kind)
	native.PutUint16(message[6:], unix.NLM_F_REQUEST|unix.NLM_F_DUMP)
	return message
}

// portFilter is a program that has the kernel leave out sockets on other ports. Each step names the
// bytes to advance if true and if false. Landing on the end accepts, and four bytes past it rejects.
func portFilter(ports []uint16) []byte {
	const testSize, stepSize = 12, 4
	size := 2*len(ports)*testSize + stepSize
	program := make([]byte, 0, size)
	step := func(op, yes byte, no int) { program = native.AppendUint16(append(program, op, yes), uint16(no)) }
	for _, port := range ports {
		for _, op := range []byte{opLocalPortIs, opRemotePortIs} {
			step(op, 2*stepSize, testSize)
			step(0, 0, int(port))
			step(opJump, stepSize, size-len(program))
		}
	}
	step(opJump, stepSize, 2*stepSize)
	return program
}

func (d diag) dump(ctx context.Context, request, buffer []byte, visit func(message []byte)) error {
	if err := unix.Sendto(d.fd, request, 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}); err != nil {
		return err
	}
	for ctx.Err() == nil {
		n, err := unix.Read(d.fd, buffer)
		if errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil {
			return err
		}
		if done, err := eachMessage(buffer[:n], visit); done || err != nil {
			return err
		}
	}
	return ctx.Err()
}

func eachMessage(batch []byte, visit func(message []byte)) (done bool, err error) {
	for len(batch) >= unix.SizeofNlMsghdr {
		length, kind := int(native.Uint32(batch)), native.Uint16(batch[4:])
		if length < unix.SizeofNlMsghdr+4 || length > len(batch) {
			break
		}
		body := batch[unix.SizeofNlMsghdr:length]
		if kind == unix.NLMSG_DONE || kind == unix.NLMSG_ERROR {
			if code := int32(native.Uint32(body)); code < 0 {
				return true, unix.Errno(-code)
			}
			return true, nil
		}
		if len(body) < diagMessageSize {
			break
		}
		visit(body)
		if batch = batch[min((length+3)&^3, len(batch)):]; len(batch) == 0 {
			return false, nil
		}
	}
	return false, errors.New("the kernel's answer is cut short")
}

// decode reads a struct inet_diag_msg.
func decode(p protocol, message []byte) connection {
	end := func(port, address []byte) netip.AddrPort {
		if message[0] == unix.AF_INET {
			return netip.AddrPortFrom(netip.AddrFrom4([4]byte(address)), binary.BigEndian.Uint16(port))
		}
		return netip.AddrPortFrom(netip.AddrFrom16([16]byte(address)).Unmap(), binary.BigEndian.Uint16(port))
	}
	return connection{p, end(message[4:], message[8:]), end(message[6:], message[24:]), openingStates>>message[1]&1 == 1}
}

// readListeners lists those of our own namespace. The kernel keeps them apart, so connections add nothing to the cost.
func readListeners(ctx context.Context, buffer []byte) (found []listener, err error) {
	d, err := openDiag()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errors.ErrUnsupported, err)
	}
	defer d.close()
	body := native.AppendUint32(native.AppendUint32(make([]byte, 4+socketIDSize), 1<<stateListen), 0)
	err = d.dump(ctx, request(tcpDiagGetSock, body, nil), buffer, func(message []byte) {
		found = append(found, listener{
			address: decode(tcp, message).local, queued: native.Uint32(message[56:]), backlog: native.Uint32(message[60:]),
			uid: native.Uint32(message[64:]), inode: native.Uint32(message[68:]),
		})
	})
	if _, refused := errors.AsType[unix.Errno](err); refused && found == nil {
		err = fmt.Errorf("%w: %w", errors.ErrUnsupported, err)
	}
	return found, err
}

package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// samplingFloor returns the CPU time of the least that a sample must ask of the kernel: the owner of each
// process, and one dump of the TCP sockets. It decodes nothing, and fails if it saw fewer sockets than there are.
func samplingFloor(sockets int) (time.Duration, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var begun, ended unix.Timespec
	clockErr := unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &begun)
	statErr := statProcesses()
	seen, err := dumpSockets()
	if err == nil && seen < sockets {
		err = fmt.Errorf("the floor saw %d sockets of %d", seen, sockets)
	}
	err = errors.Join(err, statErr, clockErr, unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &ended))
	return time.Duration(ended.Nano() - begun.Nano()), err
}

func statProcesses() error {
	proc, err := os.Open("/proc")
	if err != nil {
		return err
	}
	defer proc.Close()
	names, err := proc.Readdirnames(0)
	fd := int(proc.Fd())
	for _, name := range names {
		if name[0] >= '1' && name[0] <= '9' {
			_ = unix.Fstatat(fd, name, new(unix.Stat_t), 0) // The process may have ended.
		}
	}
	return err
}

func dumpSockets() (seen int, err error) {
	// From linux/inet_diag.h: TCPDIAG_GETSOCK, and a struct inet_diag_req, whose states follow the socket's id.
	const getSock, requestSize, statesOffset, established = 18, 60, 52, 1 << 1
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return 0, err
	}
	defer func() { _ = unix.Close(fd) }()
	native, request := binary.NativeEndian, make([]byte, unix.SizeofNlMsghdr+requestSize)
	native.PutUint32(request, uint32(len(request)))
	native.PutUint16(request[4:], getSock)
	native.PutUint16(request[6:], unix.NLM_F_REQUEST|unix.NLM_F_DUMP)
	native.PutUint32(request[unix.SizeofNlMsghdr+statesOffset:], established)
	if _, err := unix.Write(fd, request); err != nil {
		return 0, err
	}
	buffer := make([]byte, 32<<10)
	for {
		n, err := unix.Read(fd, buffer)
		if err != nil {
			return seen, err
		}
		for at := 0; at < n; at += int(native.Uint32(buffer[at:])+3) &^ 3 {
			if native.Uint16(buffer[at+4:]) != getSock {
				return seen, nil
			}
			seen++
		}
	}
}

package view

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// marker exists only in a view.
const marker = "/dev/.envagent-view"

func inView() bool {
	_, err := os.Lstat(marker)
	return err == nil && os.Getppid() == 1
}

type keeper struct {
	program string
	ignored []string
	layout  Layout
	layers  []layer
}

func keep(p parent) error {
	runtime.LockOSThread() // Capabilities belong to a thread, and guests inherit those of this one.
	var o request
	if err := p.orders.Decode(&o); err != nil {
		return err
	}
	k := &keeper{program: o.Program, ignored: o.Ignored}
	if err := k.isolate(o.Namespace); err != nil {
		_, err = p.reply(response{}, err)
		return err
	}
	o, err := p.reply(response{Layout: k.layout}, nil)
	for err == nil {
		o, err = p.reply(k.run(o.Input))
	}
	return err
}

func (k *keeper) isolate(outside string) error {
	if inside, err := mountNamespace(); err != nil || outside == "" || inside == outside {
		return errors.Join(errors.New("the mount namespace is not a new one"), err)
	}
	for _, step := range []func() error{closeInherited, k.enter, raiseLoopback, discardSyslog, limitGuests} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (k *keeper) run(input []byte) (response, error) {
	guest, err := start(context.Background(), k.program, guestRole, nil)
	if err != nil {
		return response{}, fmt.Errorf("cannot start in the view: %w", err)
	}
	defer guest.end()
	for o := (request{Input: input, Layout: k.layout}); ; {
		a, err := guest.ask(o)
		if err == nil {
			a.State, err = k.state()
		}
		if err != nil || !a.Asking {
			return a, err
		}
		o = request{State: a.State}
	}
}

// closeInherited keeps from guests any file of the host that the owner's caller left open.
func closeInherited() error {
	open, err := os.ReadDir("/proc/self/fd")
	for _, entry := range open {
		if fd, _ := strconv.Atoi(entry.Name()); fd > 2 {
			unix.CloseOnExec(fd)
		}
	}
	return err
}

func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("cannot bring up the loopback interface: %w", err)
	}
	defer unix.Close(fd)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return os.NewSyscallError("bring up the loopback interface", unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request))
}

// discardSyslog lets logging succeed in the view.
func discardSyslog() error {
	log, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: "/dev/log"})
	if err != nil {
		return err
	}
	go func() { _, _ = io.Copy(io.Discard, log) }()
	return os.Chmod("/dev/log", 0o666)
}

// limitGuests leaves programs started by this thread only the capabilities whose reach ends at the view.
// They cannot mount, make devices, load modules, set the clock, or look into the keeper.
func limitGuests() error {
	kept := []uintptr{
		unix.CAP_CHOWN, unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER, unix.CAP_FSETID, unix.CAP_SETFCAP,
		unix.CAP_KILL, unix.CAP_SETUID, unix.CAP_SETGID, unix.CAP_SYS_CHROOT, unix.CAP_NET_BIND_SERVICE,
	}
	for capability := range uintptr(64) {
		if slices.Contains(kept, capability) {
			continue
		}
		// EINVAL is for a capability that this kernel does not have.
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); err != nil && !errors.Is(err, unix.EINVAL) {
			return fmt.Errorf("cannot drop capabilities: %w", err)
		}
	}
	header, sets := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, [2]unix.CapUserData{}
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return os.NewSyscallError("capget", err)
	}
	sets[0].Inheritable, sets[1].Inheritable = 0, 0 // This clears the ambient set too.
	return errors.Join(os.NewSyscallError("capset", unix.Capset(&header, &sets[0])),
		os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)))
}

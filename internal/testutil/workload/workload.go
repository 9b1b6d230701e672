// Package workload gives tests and benchmarks a host of their own, and makes it busy.
package workload

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"syscall"
)

// Isolated returns a command that runs a program in new mount, network and PID namespaces, with
// nothing but loopback. It needs root. Whatever the program starts ends with it.
func Isolated(ctx context.Context, program string, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, "unshare", isolation(program, args)...)
}

func isolation(program string, args []string) []string {
	return slices.Concat([]string{
		"--mount", "--net", "--pid", "--fork", "--kill-child", "--mount-proc",
		"sh", "-c", `PATH=$PATH:/usr/sbin:/sbin; ip link set lo up && exec "$@"`, "sh", program,
	}, args)
}

// Load is a set of idle processes and connections. The zero value is empty.
type Load struct {
	// sleepers are process ids. An os.Process would hold a file open for each.
	sleepers []int
}

// Processes returns how many processes the load has, with those that hold its connections.
func (l *Load) Processes() int { return len(l.sleepers) }

// AddProcesses starts sleeping processes.
func (l *Load) AddProcesses(count int) error {
	for range count {
		if err := l.sleep(nil); err != nil {
			return err
		}
	}
	return nil
}

// Spread deals the processes out among so many services.
func (l *Load) Spread(services int) error {
	for i := range services {
		service, err := NewService(fmt.Sprint("load", i))
		for n := i; n < len(l.sleepers) && err == nil; n += services {
			err = service.Add(l.sleepers[n])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Stir has the first so many processes run for a moment, as they would to serve a request.
func (l *Load) Stir(count int) {
	for _, sleeper := range l.sleepers[:min(count, len(l.sleepers))] {
		_, _ = syscall.Kill(sleeper, syscall.SIGSTOP), syscall.Kill(sleeper, syscall.SIGCONT)
	}
}

// AddConnections opens connections to a listener and accepts them. Sleeping processes keep both
// ends, a few hundred each, so the count is not bound by one process's limit on open files.
func (l *Load) AddConnections(listener *net.TCPListener, count int) error {
	const batch = 400
	for ; count > 0; count -= batch {
		if err := l.addBatch(listener, min(count, batch)); err != nil {
			return fmt.Errorf("connect to %s: %w", listener.Addr(), err)
		}
	}
	return nil
}

func (l *Load) addBatch(listener *net.TCPListener, count int) error {
	var ends []*os.File
	defer func() {
		for _, end := range ends {
			end.Close()
		}
	}()
	keep := func(conn *net.TCPConn, err error) error {
		if err != nil {
			return err
		}
		end, err := conn.File()
		ends = append(ends, end)
		return errors.Join(err, conn.Close())
	}
	address, _ := listener.Addr().(*net.TCPAddr)
	for range count {
		if err := keep(net.DialTCP("tcp", nil, address)); err != nil {
			return err
		}
		if err := keep(listener.AcceptTCP()); err != nil {
			return err
		}
	}
	return l.sleep(ends)
}

// sleep starts a process that ends by itself in the end, should its parent die without Stop.
func (l *Load) sleep(holding []*os.File) error {
	sleeper := exec.Command("sleep", "1800")
	sleeper.ExtraFiles = holding
	if err := sleeper.Start(); err != nil {
		return err
	}
	l.sleepers = append(l.sleepers, sleeper.Process.Pid)
	return sleeper.Process.Release()
}

// Stop ends the processes, and with them the connections.
func (l *Load) Stop() {
	for _, sleeper := range l.sleepers {
		_ = syscall.Kill(sleeper, syscall.SIGKILL)
	}
	for _, sleeper := range l.sleepers {
		_, _ = syscall.Wait4(sleeper, nil, 0, nil)
	}
	l.sleepers = nil
}

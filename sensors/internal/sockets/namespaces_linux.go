package sockets

import (
	"runtime"

	"golang.org/x/sys/unix"

	"homeostat/sensors/internal/probe"
	"homeostat/sensors/internal/procs"
)

// namespaceMark is a file whose inode number differs between network namespaces.
// Unlike /proc/PID/ns/net, it is open to every user.
const namespaceMark = "/net/tcp"

// otherNamespaces returns one process in each network namespace but our own, and whether all were in sight.
func (s *source) otherNamespaces(round probe.Round) (pids []int32, complete bool) {
	var own unix.Stat_t
	if unix.Stat(round.Path("proc", namespaceMark), &own) != nil {
		return nil, false
	}
	processes, err := s.table.Open(round)
	if err != nil {
		return nil, false
	}
	defer processes.Close()
	listed := map[uint64]bool{own.Ino: true}
	err = s.namespaces.Ask(processes, round.Number, procs.Question[uint64]{
		Look: func(pid int32) (uint64, error) { return processes.Inode(pid, namespaceMark) },
		// A process that is to stand for its namespace is always checked, so that none is counted twice.
		Doubt: func(namespace uint64) bool { return !listed[namespace] },
		Use: func(pid int32, namespace uint64) {
			if !listed[namespace] {
				pids, listed[namespace] = append(pids, pid), true
			}
		},
	})
	return pids, err == nil && !processes.Restricted()
}

// openDiagIn opens a socket in another network namespace, which takes CAP_SYS_ADMIN.
func openDiagIn(path string) (socket diag, err error) {
	namespace, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return socket, err
	}
	defer func() { _ = unix.Close(namespace) }()
	onSpareThread(func() {
		if err = unix.Setns(namespace, unix.CLONE_NEWNET); err == nil {
			socket, err = openDiag()
		}
	})
	return socket, err
}

// onSpareThread runs work on a thread that ends with it. That is never the main
// thread, whose namespace is the one that /proc/net shows to the whole program.
func onSpareThread(work func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		if unix.Gettid() == unix.Getpid() {
			defer runtime.UnlockOSThread()
			onSpareThread(work)
			return
		}
		work()
	}()
	<-done
}

package sockets

import (
	"bytes"
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"homeostat/sensors/internal/probe"
	"homeostat/sensors/internal/procs"
)

// namespaceMark is a file whose inode number differs between network namespaces.
// Unlike /proc/PID/ns/net, it is open to every user.
const namespaceMark = "/net/tcp"

// namespaceScan remembers each process's network namespace, since few ever change theirs.
type namespaceScan struct {
	last, spare map[int32]membership
}

type membership struct {
	// namespace is 0 when the process has none that we can see.
	namespace uint64
	// settled is false at first sight, when a container's runtime may be about to move the process.
	settled bool
}

// others returns one process in each network namespace but our own, and whether all were in sight.
func (n *namespaceScan) others(table *procs.Table, round probe.Round) (pids []int32, complete bool) {
	var own unix.Stat_t
	if unix.Stat(round.Path("proc", namespaceMark), &own) != nil {
		return nil, false
	}
	source, err := table.Open(round)
	if err != nil {
		return nil, false
	}
	defer source.Close()
	next := n.spare
	if next == nil {
		next = make(map[int32]membership, len(source.PIDs))
	}
	clear(next)
	listed := map[uint64]bool{0: true, own.Ino: true}
	for _, pid := range source.PIDs {
		member, seen := n.last[pid]
		// A process that is to stand for its namespace is always checked, so that none is counted twice.
		if !member.settled || !listed[member.namespace] || procs.Due(pid, round.Number) {
			member = membership{settled: seen}
			if inode, err := source.Inode(pid, namespaceMark); err == nil {
				member.namespace = inode
			}
		}
		next[pid] = member
		if !listed[member.namespace] {
			pids, listed[member.namespace] = append(pids, pid), true
		}
	}
	n.last, n.spare = next, n.last
	return pids, !source.Restricted()
}

// hasNoSockets spares a walk of the kernel's table for the empty namespaces of sandboxes.
func hasNoSockets(processDir string) bool {
	text, err := os.ReadFile(processDir + "/net/sockstat")
	return err == nil && bytes.HasPrefix(text, []byte("sockets: used 0\n"))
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

package sockets

import (
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"

	"homeostat/sensors/internal/procs"
	"homeostat/sensors/internal/sensing"
)

// namespaceMark is a file whose inode number differs between network namespaces.
// Unlike /proc/PID/ns/net, it is open to every user.
const namespaceMark = "/net/tcp"

// otherNamespaces returns the processes in each network namespace but our own, by the inode
// number of its mark, and whether all were in sight.
func (s *source) otherNamespaces(round sensing.Round) (members map[uint64][]int32, complete bool) {
	own, err := markOf(round.Path("proc"))
	if err != nil {
		return nil, false
	}
	processes, err := s.table.Open(round)
	if err != nil {
		return nil, false
	}
	defer processes.Close()
	members = map[uint64][]int32{}
	err = s.namespaces.Each(processes, round.Number, procs.Lookup[uint64]{
		Look: func(pid int32) (uint64, error) { return processes.Inode(pid, namespaceMark) },
		Use: func(pid int32, mark uint64) {
			if mark != own {
				members[mark] = append(members[mark], pid)
			}
		},
	})
	return members, err == nil && !processes.Restricted()
}

func markOf(processDir string) (uint64, error) {
	var stat unix.Stat_t
	err := unix.Stat(processDir+namespaceMark, &stat)
	return stat.Ino, err
}

// reach opens a namespace through the first of its processes that stays in it for long enough.
// It returns nil if none does, since the namespace has then gone.
func reach(round sensing.Round, mark uint64, last *census, pids []int32) (*namespace, error) {
	for _, pid := range pids {
		dir := round.Path("proc", strconv.Itoa(int(pid)))
		opened, err := openNamespace(round, dir+"/net", last, func() (diag, error) { return openDiagIn(dir + "/ns/net") })
		if procs.OutOfSight(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		// A process that ended meanwhile would look like a kernel without IPv6.
		if now, err := markOf(dir); err == nil && now == mark {
			return opened, nil
		}
		opened.close()
	}
	return nil, nil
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

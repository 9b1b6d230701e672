package services

import (
	"bytes"
	"encoding/binary"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	// A walk looks this deep and into this many folders. It lists the cgroups of services, and does not enter them.
	maxDepth   = 8
	maxFolders = 2048
)

// layout says where each controller's files are. Under v2 all are in one folder.
type layout struct {
	v2                            bool
	unified, cpuacct, cpu, memory string
	// trees are the hierarchies in which services may be found, best first.
	trees []string
}

func layoutOf(root string) layout {
	if exists(root + "/cgroup.controllers") {
		return layout{v2: true, unified: root, cpu: root, memory: root, trees: []string{root}}
	}
	l := layout{unified: root + "/unified", cpuacct: root + "/cpuacct", cpu: root + "/cpu", memory: root + "/memory"}
	l.trees = []string{root + "/systemd", l.unified, l.memory, l.cpuacct, root + "/pids"}
	return l
}

// tree follows which cgroups belong to services. Paths are as in /proc/PID/cgroup.
//
// systemd and the runtimes remove a cgroup when its service ends, and make it again for a restart.
// inotify reports each time, so starts between two samples are counted, and an unchanged tree is not walked.
type tree struct {
	layout
	// root is the hierarchy in use, or empty while none has shown a service.
	root   string
	paths  []string
	notify int
	// watched gives the folder of each watch. blind is true if some folder could not be watched.
	watched map[int32]string
	blind   bool
}

func newTree(root string) *tree {
	notify, _ := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	return &tree{layout: layoutOf(root), notify: notify, watched: map[int32]string{}}
}

func (t *tree) close() { _ = unix.Close(t.notify) }

// update brings paths up to date, and returns how often each was made since the last call.
func (t *tree) update(f *files, anyway bool) (made map[string]int) {
	made, changed := t.events(f)
	if !changed && !anyway && !t.blind {
		return nil
	}
	t.paths, t.blind = t.paths[:0], false
	for _, root := range t.trees {
		if t.root == "" || t.root == root {
			budget := maxFolders
			if t.walk(f, root, "", &budget); len(t.paths) > 0 && t.root == "" {
				t.adopt(f, root)
			}
		}
	}
	return made
}

// adopt settles on one hierarchy, and stops watching the others, which would repeat its events.
func (t *tree) adopt(f *files, root string) {
	t.root = root
	for watch := range t.watched {
		_, _ = unix.InotifyRmWatch(t.notify, uint32(watch))
	}
	clear(t.watched)
	t.paths = t.paths[:0]
	t.walk(f, root, "", new(maxFolders))
}

func (t *tree) walk(f *files, root, folder string, budget *int) {
	if *budget--; *budget < 0 {
		return
	}
	watch, err := unix.InotifyAddWatch(t.notify, root+folder, unix.IN_CREATE|unix.IN_DELETE|unix.IN_MOVE|unix.IN_ONLYDIR)
	if err == nil {
		t.watched[int32(watch)] = folder
	} else if err != unix.ENOENT {
		t.blind = true
	}
	for _, name := range f.folders(root + folder) {
		switch child := folder + "/" + name; {
		case isService(child):
			t.paths = append(t.paths, child)
		case mayHoldServices(child) && strings.Count(child, "/") < maxDepth:
			t.walk(f, root, child, budget)
		}
	}
}

func (t *tree) events(f *files) (made map[string]int, changed bool) {
	const maskAt, lengthAt = 4, 12 // in struct inotify_event
	for {
		n, _ := unix.Read(t.notify, f.space())
		if n <= 0 {
			return made, changed
		}
		if !changed {
			made, changed = map[string]int{}, true
		}
		for rest := f.buffer[:n]; len(rest) > 0; {
			event := rest[:unix.SizeofInotifyEvent+binary.NativeEndian.Uint32(rest[lengthAt:])]
			rest = rest[len(event):]
			watch, mask := int32(binary.NativeEndian.Uint32(event)), binary.NativeEndian.Uint32(event[maskAt:])
			folder, known := t.watched[watch]
			child := folder + "/" + string(bytes.TrimRight(event[unix.SizeofInotifyEvent:], "\x00"))
			switch {
			case mask&unix.IN_IGNORED != 0:
				delete(t.watched, watch)
			case mask&unix.IN_DELETE != 0:
				t.unwatch(child)
			case mask&unix.IN_CREATE != 0 && known && t.root != "" && isService(child):
				made[child]++
			}
		}
	}
}

// unwatch drops the watch of a folder that has gone, which the kernel may keep for a cgroup.
func (t *tree) unwatch(folder string) {
	if isService(folder) || !mayHoldServices(folder) {
		return
	}
	for watch, watched := range t.watched {
		if watched == folder {
			_, _ = unix.InotifyRmWatch(t.notify, uint32(watch))
			delete(t.watched, watch)
		}
	}
}

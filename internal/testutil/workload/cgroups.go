package workload

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

const cgroupRoot = "/sys/fs/cgroup"

// Cgroup is one cgroup, as its folder in each hierarchy.
type Cgroup []string

// hierarchy is one that this process is in.
type hierarchy struct {
	// controllers are as in /proc/self/cgroup, and empty for v2.
	controllers string
	// mount is where systemd would mount it, and own is this process's cgroup there.
	mount, own string
}

// hierarchies leaves out the controllers that say nothing of a service.
func hierarchies() (all []hierarchy, err error) {
	text, err := os.ReadFile("/proc/self/cgroup")
	for line := range strings.Lines(string(text)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		h := hierarchy{fields[1], filepath.Join(cgroupRoot, strings.TrimPrefix(fields[1], "name=")), fields[2]}
		if h.controllers == "" && strings.Count(string(text), "\n") > 1 {
			h.mount += "/unified"
		}
		first, _, _ := strings.Cut(h.controllers, ",")
		if slices.Contains([]string{"", "name=systemd", "cpu", "cpuacct", "memory", "blkio", "pids"}, first) {
			all = append(all, h)
		}
	}
	return all, err
}

// NewCgroup makes one below this process's own.
func NewCgroup(name string) (Cgroup, error) {
	return makeCgroup(func(h hierarchy) string { return filepath.Join(h.mount, h.own, name) })
}

// NewService makes the cgroup that systemd would for a service. Call MountCgroups first, in a program that Confined has started.
func NewService(name string) (Cgroup, error) {
	return makeCgroup(func(h hierarchy) string { return filepath.Join(h.mount, "system.slice", name+".service") })
}

func makeCgroup(folder func(hierarchy) string) (c Cgroup, _ error) {
	all, err := hierarchies()
	for _, h := range all {
		c, err = append(c, folder(h)), errors.Join(err, os.MkdirAll(folder(h), 0o755))
	}
	return c, err
}

// Command returns one that runs a program in the cgroup.
func (c Cgroup) Command(program string, args ...string) *exec.Cmd {
	const script = `while [ "$1" != -- ]; do echo 0 >"$1/cgroup.procs" || exit; shift; done; shift; exec "$@"`
	return exec.Command("sh", slices.Concat([]string{"-c", script, "sh"}, c, []string{"--", program}, args)...)
}

// Confined is Isolated, with a host name of its own, in a cgroup namespace whose root is this cgroup.
func (c Cgroup) Confined(program string, args ...string) *exec.Cmd {
	return c.Command("unshare", slices.Concat([]string{"--cgroup", "--uts"}, isolation(program, args))...)
}

// Add moves a process into the cgroup.
func (c Cgroup) Add(pid int) (err error) {
	for _, folder := range c {
		err = errors.Join(err, os.WriteFile(folder+"/cgroup.procs", []byte(strconv.Itoa(pid)), 0))
	}
	return err
}

// Set writes one of its files, such as memory.limit_in_bytes, in the hierarchy that has it.
func (c Cgroup) Set(file, value string) error {
	for _, folder := range c {
		if _, err := os.Stat(folder + "/" + file); err == nil {
			return os.WriteFile(folder+"/"+file, []byte(value), 0)
		}
	}
	return fmt.Errorf("no cgroup hierarchy has %s; this needs the controllers of cgroup v1", file)
}

// Remove takes away the cgroup and all below it. It waits a little for their processes to finish ending.
func (c Cgroup) Remove() (err error) {
	var folders []string
	for _, top := range c {
		_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error { // What has gone needs no removing.
			if err == nil && entry.IsDir() {
				folders = append(folders, path)
			}
			return nil
		})
	}
	deadline := time.Now().Add(10 * time.Second)
	for _, folder := range slices.Backward(folders) {
		failure := os.Remove(folder)
		for ; failure != nil && !errors.Is(failure, fs.ErrNotExist) && time.Now().Before(deadline); failure = os.Remove(folder) {
			time.Sleep(5 * time.Millisecond)
		}
		if !errors.Is(failure, fs.ErrNotExist) {
			err = errors.Join(err, failure)
		}
	}
	return err
}

// MountCgroups mounts the hierarchies afresh, so that they show the root of this cgroup namespace as theirs.
func MountCgroups() error {
	all, err := hierarchies()
	mount := func(kind, options, point string) {
		if err = errors.Join(err, os.MkdirAll(point, 0o755)); err == nil {
			if output, failure := exec.Command("mount", "-t", kind, "-o", options, kind, point).CombinedOutput(); failure != nil {
				err = fmt.Errorf("mount %s: %s", point, output)
			}
		}
	}
	mount("tmpfs", "mode=755", cgroupRoot)
	for _, h := range all {
		switch {
		case h.controllers == "":
			mount("cgroup2", "rw", h.mount)
		case strings.HasPrefix(h.controllers, "name="):
			mount("cgroup", "none,"+h.controllers, h.mount)
		default:
			mount("cgroup", h.controllers, h.mount)
		}
		if names := strings.Split(h.controllers, ","); len(names) > 1 {
			for _, name := range names {
				err = errors.Join(err, os.Symlink(h.controllers, filepath.Join(cgroupRoot, name)))
			}
		}
	}
	return err
}

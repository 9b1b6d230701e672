package view

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"homeostat/agent/internal/host/safefs"
)

const (
	// stage is where the keeper mounts its scratch space. Every host has the folder, and the view gets a new one.
	stage   = "/dev"
	newRoot = stage + "/root"
	inert   = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC
)

// hostMount is a mount of the host, held open so that it stays within the keeper's reach.
type hostMount struct {
	point, kind string
	// path leads to it through /proc/self/fd.
	path string
	stat unix.Stat_t
	// flags are those of its options that the view keeps.
	flags uintptr
	// err is why it could not be opened.
	err error
}

// enter builds a new root and moves into it. Whatever it does not put there is out of reach.
func (k *keeper) enter() error {
	home, err := os.Getwd()
	if err != nil {
		return err
	}
	if err := mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	mounts, err := hostMounts()
	if err != nil {
		return err
	}
	defer unix.Umask(unix.Umask(0))
	if err := errors.Join(mount("view", stage, "tmpfs", 0, "mode=700,size=25%"), os.Mkdir(newRoot, 0o755)); err != nil {
		return err
	}
	k.layout.Copied = map[string]bool{"/proc": false, "/sys": false, "/dev": false}
	if len(mounts) == 0 || mounts[0].point != "/" {
		return errors.New("the root folder is not a mount point, as in a chroot")
	}
	if err := k.copyMount(mounts[0]); err != nil {
		return fmt.Errorf("cannot lay overlayfs over /: %w", err)
	}
	if err := mountKernel(); err != nil {
		return err
	}
	for _, m := range mounts[1:] {
		if err := k.cover(m); err != nil {
			return err
		}
	}
	if err := os.Chdir(newRoot); err != nil {
		return err
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return os.NewSyscallError("pivot_root", err)
	}
	if err := unix.Unmount(".", unix.MNT_DETACH); err != nil {
		return os.NewSyscallError("detach the host's root", err)
	}
	return os.Chdir(home)
}

// hostMounts returns the visible mounts of ordinary files, parents first.
func hostMounts() ([]hostMount, error) {
	table, err := mountinfo.GetMounts(nil)
	if err != nil {
		return nil, err
	}
	var mounts []hostMount
	for _, info := range table {
		point := info.Mountpoint
		if safefs.Within(point, "/proc") || safefs.Within(point, "/sys") || safefs.Within(point, "/dev") && point != "/dev/shm" {
			continue
		}
		if m, visible := openMount(info); visible {
			mounts = append(mounts, m)
		}
	}
	slices.SortStableFunc(mounts, func(a, b hostMount) int { return strings.Compare(a.point, b.point) })
	return slices.CompactFunc(mounts, func(a, b hostMount) bool { return a.point == b.point }), nil
}

func openMount(info *mountinfo.Info) (m hostMount, visible bool) {
	m = hostMount{point: info.Mountpoint, kind: info.FSType}
	fd, err := unix.Open(m.point, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0) // This sets off no automount.
	if err != nil {
		m.err = err
		return m, !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.ENOTDIR)
	}
	details, err := os.ReadFile("/proc/self/fdinfo/" + strconv.Itoa(fd))
	if err == nil && !strings.Contains(string(details), fmt.Sprintf("mnt_id:\t%d\n", info.ID)) {
		_ = unix.Close(fd)
		return m, false // A later mount lies over it.
	}
	m.path, m.err = fdPath(fd), errors.Join(err, unix.Fstat(fd, &m.stat))
	flags := map[string]uintptr{"ro": unix.MS_RDONLY, "nosuid": unix.MS_NOSUID, "noexec": unix.MS_NOEXEC}
	for option := range strings.SplitSeq(info.Options, ",") {
		m.flags |= flags[option]
	}
	// In this namespace only. The keeper just reads, but so it leaves even the times of access alone.
	_ = restrict(m.path, m.flags|unix.MS_RDONLY)
	return m, true
}

// mountKernel gives the view a read-only /proc and /sys of its own, and only the harmless devices.
func mountKernel() error {
	const dev = newRoot + "/dev/"
	err := errors.Join(
		mount("proc", newRoot+"/proc", "proc", inert|unix.MS_RDONLY, ""),
		mount("view", dev, "tmpfs", unix.MS_NOSUID, "mode=755,size=1m"))
	if err != nil {
		return err
	}
	_ = mount("sysfs", newRoot+"/sys", "sysfs", inert|unix.MS_RDONLY, "") // A view can do without.
	err = errors.Join(os.WriteFile(newRoot+marker, nil, 0o444), os.Mkdir(dev+"shm", 0o755))
	for name, minor := range map[string]int{"null": 3, "zero": 5, "full": 7, "random": 8, "urandom": 9} {
		const memoryDevices = 1 << 8
		err = errors.Join(err, os.NewSyscallError("make /dev/"+name, unix.Mknod(dev+name, unix.S_IFCHR|0o666, memoryDevices|minor)))
	}
	for name, target := range map[string]string{"fd": "", "stdin": "/0", "stdout": "/1", "stderr": "/2"} {
		err = errors.Join(err, os.Symlink("/proc/self/fd"+target, dev+name))
	}
	return err
}

func mount(source, target, kind string, flags uintptr, options string) error {
	if err := unix.Mount(source, target, kind, flags, options); err != nil {
		return fmt.Errorf("mount %s: %w", strings.TrimSpace(kind+" "+strings.TrimPrefix(target, newRoot)), err)
	}
	return nil
}

// restrict sets the flags of one mount point, and not those of the file system behind it.
func restrict(point string, flags uintptr) error {
	return mount("", point, "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_NODEV|flags, "")
}

func fdPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

package view

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// maxMountedFile bounds the copy of a file that is a mount point, as /etc/hosts is in a container.
const maxMountedFile = 16 << 20

// layer is a mount of the view. lower leads to the host's, and upper to what was written over it.
type layer struct{ point, lower, upper string }

// cover puts a mount into the view: as a copy, or else read-only, or else not at all.
func (k *keeper) cover(m hostMount) error {
	failure := k.copyMount(m)
	if failure == nil {
		return nil
	}
	k.layout.Copied[m.point] = false
	target, kind := newRoot+m.point, m.stat.Mode&unix.S_IFMT
	// A socket or a pipe can be written to even on a read-only mount, so only what can hold none is bound.
	if m.err == nil && (kind == unix.S_IFREG && m.kind != "nsfs" || slices.Contains([]string{"vfat", "msdos", "exfat"}, m.kind)) {
		k.layout.Notes = append(k.layout.Notes, fmt.Sprintf("%s is read-only in the view: %v", m.point, failure))
		if mount(m.path, target, "", unix.MS_BIND, "") != nil {
			return nil
		}
		return restrict(target, m.flags|unix.MS_RDONLY)
	}
	if !errors.Is(failure, errNoFiles) {
		k.layout.Notes = append(k.layout.Notes, fmt.Sprintf("%s is left out of the view: %v", m.point, failure))
	}
	return nil
}

var errNoFiles = errors.New("it holds no ordinary files")

// copyMount covers a mount with a writable copy. Overlayfs gives sockets and pipes new identities, so
// they lead to no process of the host.
func (k *keeper) copyMount(m hostMount) error {
	kernels := []string{"proc", "sysfs", "devtmpfs", "devpts", "cgroup", "cgroup2", "nsfs", "mqueue", "bpf", "rpc_pipefs", "binfmt_misc", "debugfs", "tracefs"}
	kind := m.stat.Mode & unix.S_IFMT
	switch {
	case m.err != nil:
		return m.err
	case slices.Contains(kernels, m.kind), kind != unix.S_IFDIR && kind != unix.S_IFREG:
		return errNoFiles
	case m.kind == "autofs":
		return errors.New("it is mounted only on demand")
	}
	home, err := os.MkdirTemp(stage, "")
	if err != nil {
		return err
	}
	upper, lay := home+"/upper", layFolder
	if kind == unix.S_IFREG {
		lay = layFile
	}
	if err := lay(m, upper); err != nil {
		return err
	}
	fd, err := unix.Open(upper, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	k.layers = append(k.layers, layer{m.point, m.path, fdPath(fd)})
	k.layout.Copied[m.point] = true
	return nil
}

func layFolder(m hostMount, upper string) error {
	work := upper + ".work"
	err := errors.Join(os.Mkdir(upper, 0o700), os.Mkdir(work, 0o700))
	if err = errors.Join(err, resemble(upper, m.stat)); err != nil {
		return err
	}
	// These keep inode numbers and hard links as they are, let folders be renamed, and spare a copy for a chmod.
	for _, features := range []string{",xino=on,index=on,redirect_dir=on,metacopy=on", ",xino=on", ""} {
		options := "lowerdir=" + m.path + ",upperdir=" + upper + ",workdir=" + work + features
		if err = mount("view", newRoot+m.point, "overlay", m.flags|unix.MS_NODEV, options); err == nil {
			break
		}
	}
	return err
}

func layFile(m hostMount, upper string) error {
	if m.stat.Size > maxMountedFile {
		return fmt.Errorf("it is a mounted file of more than %d MiB", maxMountedFile>>20)
	}
	content, err := os.ReadFile(m.path)
	if err != nil {
		return err
	}
	if err := errors.Join(os.WriteFile(upper, content, 0o600), resemble(upper, m.stat)); err != nil {
		return err
	}
	if err := mount(upper, newRoot+m.point, "", unix.MS_BIND, ""); err != nil {
		return err
	}
	return restrict(newRoot+m.point, m.flags)
}

func resemble(path string, model unix.Stat_t) error {
	return errors.Join(
		unix.Chown(path, int(model.Uid), int(model.Gid)),
		unix.Chmod(path, model.Mode&0o7777),
		unix.UtimesNano(path, []unix.Timespec{model.Atim, model.Mtim}))
}

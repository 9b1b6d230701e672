package disk

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// mount is one entry of the mount table.
type mount struct {
	point, kind, source string
	// device is the same for all mounts of one filesystem.
	device string
	// partial marks a bind mount of a part of a filesystem.
	partial bool
	// readOnly is true if the filesystem itself is, and not just this mount of it.
	readOnly bool
	// unlimited marks a tmpfs that was given no size.
	unlimited bool
}

var (
	// devicelessKinds hold real data although their source is not in /dev.
	devicelessKinds = []string{
		"zfs", "btrfs", "bcachefs", "ubifs", "jffs2", "nfs", "nfs4", "cifs", "smb3", "smbfs", "ceph", "lustre", "gpfs", "beegfs",
		"9p", "virtiofs", "vboxsf", "fuse.glusterfs", "fuse.ceph-fuse", "fuse.mergerfs", "fuse.sshfs",
		"ext2", "ext3", "ext4", "xfs", "f2fs",
	}
	// imageKinds are always full.
	imageKinds = []string{"squashfs", "erofs", "iso9660", "cd9660", "udf", "cramfs", "romfs"}
	// containerTrees hold, among real disks, the mounts that are made for each container, package or snapshot.
	containerTrees = []string{
		"/var/lib/docker/", "/var/lib/containers/", "/var/lib/containerd/", "/var/lib/kubelet/", "/var/lib/rancher/",
		"/var/lib/lxc/", "/var/lib/lxd/", "/var/lib/incus/", "/var/snap/", "/snap/", "/run/containerd/", "/run/docker/",
		"/run/k3s/", "/run/snapd/", "/run/systemd/", "/run/credentials/", "/run/user/", "/proc/", "/sys/", "/dev/",
	}
	// boundFiles are bound into containers from the host's disk.
	boundFiles = []string{"/etc/hosts", "/etc/hostname", "/etc/resolv.conf"}
)

func (m mount) real() bool {
	if strings.Contains(m.point, "/.zfs/") || slices.Contains(boundFiles, m.point) || slices.Contains(imageKinds, m.kind) {
		return false
	}
	// One that is made for a session, a service or a container comes and goes with it.
	if m.kind == "tmpfs" {
		// A daemon in a container sees that container's own /dev, wherever the engine keeps its root.
		devices := strings.HasSuffix(strings.TrimSuffix(m.point, "/shm"), "/dev")
		return !m.readOnly && !m.unlimited && !m.partial && (m.point == "/dev/shm" || !devices && !m.forContainers())
	}
	// Docker's devicemapper driver makes a thin device for each container.
	if strings.HasPrefix(m.source, "/dev/mapper/docker-") && strings.Contains(m.point, "/devicemapper/mnt/") {
		return false
	}
	// A bind mount from a disk that is not otherwise in sight. Btrfs mounts its subvolumes in the same way.
	if m.partial && m.forContainers() && m.kind != "btrfs" {
		return false
	}
	return strings.HasPrefix(m.source, "/dev/") && m.source != "/dev/fuse" || slices.Contains(devicelessKinds, m.kind)
}

func (m mount) forContainers() bool {
	return slices.ContainsFunc(containerTrees, func(tree string) bool { return strings.HasPrefix(m.point, tree) })
}

// canFill is false for an image, which is made full and stays so.
func (m mount) canFill() bool { return !m.readOnly && !slices.Contains(imageKinds, m.kind) }

// pool names the ZFS pool whose room the filesystem shares, or nothing.
func (m mount) pool() string {
	if m.kind != "zfs" {
		return ""
	}
	pool, _, _ := strings.Cut(m.source, "/")
	return pool
}

// realMounts returns "/" and one mount for each other real filesystem, the shortest first.
func realMounts(mounts []mount) []mount {
	visible := map[string]mount{"/": {point: "/"}}
	for _, m := range mounts {
		visible[m.point] = m // a later mount covers an earlier one
	}
	root := visible["/"]
	chosen, devices, pools := []mount{root}, map[string]bool{root.device: true}, map[string]bool{root.pool(): true}
	for _, m := range slices.SortedFunc(maps.Values(visible), byPreference) {
		// Container engines make a ZFS dataset for each layer. One stands for their pool.
		layer := m.pool() != "" && pools[m.pool()] && m.forContainers()
		if m.real() && !devices[m.device] && !layer {
			chosen, devices[m.device], pools[m.pool()] = append(chosen, m), true, true
		}
	}
	return chosen
}

// byPreference puts memory last, so that at the limit it does not crowd out a disk.
func byPreference(a, b mount) int {
	if inMemory := a.kind == "tmpfs"; inMemory != (b.kind == "tmpfs") {
		if inMemory {
			return 1
		}
		return -1
	}
	if a.partial != b.partial {
		if a.partial {
			return 1
		}
		return -1
	}
	return cmp.Or(cmp.Compare(len(a.point), len(b.point)), cmp.Compare(a.point, b.point))
}

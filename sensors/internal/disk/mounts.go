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
	// transientTrees hold the mounts that are made for each container, package or snapshot.
	transientTrees = []string{
		"/var/lib/docker/", "/var/lib/containers/", "/var/lib/containerd/", "/var/lib/kubelet/", "/var/lib/rancher/",
		"/var/lib/lxc/", "/var/lib/lxd/", "/var/lib/incus/", "/var/snap/", "/snap/", "/run/containerd/", "/run/docker/",
		"/run/k3s/", "/run/snapd/", "/run/systemd/", "/run/credentials/", "/run/user/", "/proc/", "/sys/", "/dev/",
	}
	// lentFiles are bound into containers from the host's disk.
	lentFiles = []string{"/etc/hosts", "/etc/hostname", "/etc/resolv.conf"}
)

func (m mount) real() bool {
	transient := slices.ContainsFunc(transientTrees, func(tree string) bool { return strings.HasPrefix(m.point, tree) })
	if transient || strings.Contains(m.point, "/.zfs/") || slices.Contains(lentFiles, m.point) || slices.Contains(imageKinds, m.kind) {
		return false
	}
	return strings.HasPrefix(m.source, "/dev/") && m.source != "/dev/fuse" || slices.Contains(devicelessKinds, m.kind)
}

// realPoints returns "/" and one mount point for each other real filesystem, the shortest first.
func realPoints(mounts []mount) []string {
	visible := map[string]mount{}
	for _, m := range mounts {
		visible[m.point] = m // a later mount covers an earlier one
	}
	points, devices := []string{"/"}, map[string]bool{visible["/"].device: true}
	for _, m := range slices.SortedFunc(maps.Values(visible), byPreference) {
		if m.real() && !devices[m.device] {
			points, devices[m.device] = append(points, m.point), true
		}
	}
	return points
}

func byPreference(a, b mount) int {
	if a.partial != b.partial {
		if a.partial {
			return 1
		}
		return -1
	}
	return cmp.Or(cmp.Compare(len(a.point), len(b.point)), cmp.Compare(a.point, b.point))
}

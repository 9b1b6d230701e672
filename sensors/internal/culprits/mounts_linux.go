package culprits

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"

	"homeostat/internal/series"
)

// filesystem is the same for every mount of it, in any namespace: the device's numbers, as in "8:1".
type filesystem string

// mountTable says which filesystem a descriptor is on without asking that filesystem, which might hang.
type mountTable struct {
	// own are the daemon's mounts, a later one covering an earlier.
	own []*mountinfo.Info
	// byID also has other namespaces' mounts, as they are met. One that is in no table is empty.
	byID map[int]filesystem
	// onDisk are the filesystems that rest on a block device.
	onDisk map[filesystem]bool
}

func readMountTable(proc string) (*mountTable, error) {
	own, err := readMounts(proc + "/self/mountinfo")
	t := &mountTable{own: own, byID: map[int]filesystem{}, onDisk: map[filesystem]bool{}}
	t.add(own)
	return t, err
}

func readMounts(path string) ([]*mountinfo.Info, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return mountinfo.GetMountsFromReader(file, nil)
}

func filesystemOf(m *mountinfo.Info) filesystem {
	return filesystem(fmt.Sprintf("%d:%d", m.Major, m.Minor))
}

// add takes an overlay, such as a container's root, for the filesystem that receives its writes.
func (t *mountTable) add(mounts []*mountinfo.Info) {
	for _, m := range mounts {
		if _, upper, ok := strings.Cut(m.VFSOptions, "upperdir="); ok && m.FSType == "overlay" {
			upper, _, _ = strings.Cut(upper, ",")
			if below := t.holding(upper); below != nil {
				t.byID[m.ID] = filesystemOf(below)
				continue
			}
		}
		if t.byID[m.ID] = filesystemOf(m); strings.HasPrefix(m.Source, "/dev/") && !strings.HasPrefix(m.FSType, "fuse") {
			t.onDisk[filesystemOf(m)] = true
		}
	}
}

// holding returns the mount that a path is on, or nil.
func (t *mountTable) holding(path string) (found *mountinfo.Info) {
	for _, m := range t.own {
		if isWithin(path, m.Mountpoint) && (found == nil || len(m.Mountpoint) >= len(found.Mountpoint)) {
			found = m
		}
	}
	return found
}

func isWithin(path, folder string) bool {
	rest, ok := strings.CutPrefix(path, strings.TrimSuffix(folder, "/"))
	return ok && (rest == "" || rest[0] == '/')
}

// lookUp finds a mount that the process in this folder of /proc uses.
func (t *mountTable) lookUp(id int, processDir string) filesystem {
	if _, met := t.byID[id]; !met {
		if theirs, err := readMounts(processDir + "/mountinfo"); err == nil {
			t.byID[id] = ""
			t.add(theirs)
		}
	}
	return t.byID[id]
}

// target is the storage that a subject stands for.
type target struct {
	filesystems []filesystem
	// devices are the paths in /dev of a disk and of all that is built on it.
	devices []string
}

func (t *mountTable) target(root string, subject series.Subject) (found target) {
	if subject.Kind == series.Mount {
		if m := t.holding(subject.Name); m != nil && m.Mountpoint == subject.Name {
			found.filesystems = []filesystem{t.byID[m.ID]}
		}
		return found
	}
	found.addDevice(filepath.Join(root, "sys/class/block"), strings.ReplaceAll(subject.Name, "/", "!"))
	for _, m := range t.own {
		// Btrfs has numbers of its own, and is known by its source.
		if m.FSType == "btrfs" {
			if source, err := filepath.EvalSymlinks(m.Source); err == nil && slices.Contains(found.devices, source) {
				found.filesystems = append(found.filesystems, filesystemOf(m))
			}
		}
	}
	return found
}

// addDevice adds a block device, its partitions, and the RAID and mapped devices that hold any of them.
func (t *target) addDevice(sysfs, name string) {
	numbers, err := os.ReadFile(filepath.Join(sysfs, name, "dev"))
	if err != nil || slices.Contains(t.devices, "/dev/"+name) {
		return
	}
	t.devices, t.filesystems = append(t.devices, "/dev/"+name), append(t.filesystems, filesystem(strings.TrimSpace(string(numbers))))
	for _, folder := range []string{".", "holders"} {
		entries, _ := os.ReadDir(filepath.Join(sysfs, name, folder)) // What is not listed is not blamed.
		for _, entry := range entries {
			if folder == "holders" || strings.HasPrefix(entry.Name(), name) {
				t.addDevice(sysfs, entry.Name())
			}
		}
	}
}

package services

import (
	"bytes"
	"os"
)

// layer is where a block device stands among those that rest on one another, as with LVM, RAID or encryption.
type layer uint8

const (
	bottom layer = iota
	middle
	top
)

// disks adds up a cgroup's io.stat, which counts the same bytes again in each layer.
type disks struct {
	// folder is /sys/dev/block, and layers are by the names in it.
	folder string
	layers map[string]layer
}

func newDisks(folder string) *disks { return &disks{folder, map[string]layer{}} }

// traffic is the bytes read and written. The top layer counts if it has more, since
// encryption passes writes down from a kernel thread, which is in no service's cgroup.
func (d *disks) traffic(stat []byte) float64 {
	var byLayer [top + 1]float64
	for line := range bytes.Lines(stat) {
		if devices, _, ok := bytes.Cut(line, []byte(" rbytes=")); ok {
			// Some kernels end no line after a device that has had no traffic.
			total, _ := sum(line, "rbytes=", "wbytes=")
			byLayer[d.layerOf(devices[bytes.LastIndexByte(devices, ' ')+1:])] += total
		}
	}
	return max(byLayer[bottom], byLayer[top])
}

func (d *disks) layerOf(device []byte) layer {
	found, known := d.layers[string(device)]
	if !known {
		has := func(kind string) bool {
			others, _ := os.ReadDir(d.folder + "/" + string(device) + "/" + kind)
			return len(others) > 0
		}
		if has("slaves") {
			if found = top; has("holders") {
				found = middle
			}
		}
		d.layers[string(device)] = found
	}
	return found
}

package proc

import (
	"os"
	"strings"
)

// BootID names the present boot of the system whose /proc is below root. It is empty where boots have no names.
func BootID(root string) string {
	id, _ := os.ReadFile(root + "/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id))
}

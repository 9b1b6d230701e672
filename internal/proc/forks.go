package proc

import (
	"bytes"
	"os"
	"strconv"
)

// Forks returns how many processes and threads the kernel has made, by a /proc folder, or zero if that cannot be read.
func Forks(procDir string) uint64 {
	text, _ := os.ReadFile(procDir + "/stat")
	_, rest, _ := bytes.Cut(text, []byte("\nprocesses "))
	number, _, _ := bytes.Cut(rest, []byte("\n"))
	n, _ := strconv.ParseUint(string(number), 10, 64)
	return n
}

package procs

import (
	"context"
	"iter"
	"os"
	"slices"
	"strconv"
)

// IDs lists the processes in a /proc, in order.
func IDs(proc string) ([]int, error) {
	dir, err := os.Open(proc)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	pids := make([]int, 0, len(names))
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil {
			pids = append(pids, pid)
		}
	}
	slices.Sort(pids)
	return pids, err
}

// Descriptors yields the number of each descriptor in a process's folder, and what it links to, until ctx ends.
// It asks no filesystem but /proc, so a dead server cannot hang it. A process that is out of sight has none.
func Descriptors(ctx context.Context, processDir string) iter.Seq2[string, string] {
	return func(yield func(number, target string) bool) {
		if ctx.Err() != nil {
			return
		}
		dir, err := os.Open(processDir + "/fd")
		if err != nil {
			return
		}
		defer dir.Close()
		for err == nil && ctx.Err() == nil {
			var numbers []string
			numbers, err = dir.Readdirnames(256)
			for _, number := range numbers {
				if target, err := os.Readlink(processDir + "/fd/" + number); err == nil && !yield(number, target) {
					return
				}
			}
		}
	}
}

package sockets

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"homeostat/internal/text/plaintext"
	"homeostat/sensors/internal/procs"
	"homeostat/sensors/internal/sensing"
)

// ownerSearchLimit bounds a search, which may have to read every descriptor of every process.
const ownerSearchLimit = time.Second

// owner is a process that holds a socket.
type owner struct {
	pid     int
	command string
}

// findOwners returns, by inode, the process with the highest ID that holds each listener. That is a service
// rather than the manager that opened the socket for it. complete is false if time ran out.
func findOwners(ctx context.Context, round sensing.Round, listeners []listener) (owners map[uint32]owner, complete bool) {
	if len(listeners) == 0 {
		return nil, true
	}
	ctx, cancel := context.WithTimeout(ctx, ownerSearchLimit)
	defer cancel()
	wanted, owners := map[string]uint32{}, map[uint32]owner{}
	for _, l := range listeners {
		wanted[fmt.Sprintf("socket:[%d]", l.inode)] = l.inode
	}
	pids, err := procs.IDs(round.Path("proc"))
	for _, pid := range slices.Backward(pids) {
		dir := round.Path("proc", strconv.Itoa(pid))
		for _, target := range procs.Descriptors(ctx, dir) {
			if inode, ok := wanted[target]; ok {
				command, _ := os.ReadFile(dir + "/comm") // A process that has just ended goes without a name.
				owners[inode] = owner{pid, plaintext.Safe(strings.TrimSpace(string(command)))}
				if delete(wanted, target); len(wanted) == 0 {
					return owners, true
				}
			}
		}
	}
	return owners, err == nil && ctx.Err() == nil
}

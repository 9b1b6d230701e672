package disable

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/plan"
)

// rotation moves generations up only as far as the first gap. So a rotation that fails again and again,
// as on a full disk, does not push the old logs out one by one.
func rotation(log safefs.Entry, generations int) ([]plan.Change, error) {
	switch {
	case log.Type != safefs.Plain:
		return nil, fmt.Errorf("it is a %s, and only a plain file can be rotated", log.Type)
	case log.Size == 0:
		return nil, nil
	case generations == 0:
		return []plan.Change{plan.Truncate{File: log}}, nil
	}
	if err := log.CheckHardLinks(); err != nil {
		return nil, err
	}
	changes := []plan.Change{plan.Truncate{File: log, CopyTo: generation(log, 1)}}
	for n := 1; n <= generations; n++ {
		var moves []plan.Change
		for _, ending := range []string{"", ".gz"} {
			old, err := log.FS.Lstat(generation(log, n) + ending)
			switch {
			case err != nil:
				return nil, err
			case old.Type == safefs.Folder:
				return nil, fmt.Errorf("the folder %s is in the way of the rotation; rename it", old.Path)
			case old.Exists() && n == generations:
				moves = append(moves, plan.Remove{File: old})
			case old.Exists():
				moves = append(moves, plan.Rename{File: old, To: generation(log, n+1) + ending})
			}
		}
		if moves == nil {
			break
		}
		changes = append(moves, changes...)
	}
	return changes, nil
}

func generation(log safefs.Entry, n int) string { return log.Path + "." + strconv.Itoa(n) }

// isGeneration is true for a name such as app.log.2 or app.log.2.gz.
func isGeneration(path string) bool {
	n, err := strconv.Atoi(strings.TrimPrefix(filepath.Ext(strings.TrimSuffix(path, ".gz")), "."))
	return err == nil && n >= 1 && n <= maxGenerations
}

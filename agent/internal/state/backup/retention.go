package backup

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Limits bound the items that are not permanent.
type Limits struct {
	// PerPath does not count versions.
	PerPath, Items int
	Bytes          int64
}

// DefaultLimits are those of every run.
func DefaultLimits() Limits { return Limits{PerPath: 10, Items: 10_000, Bytes: 1 << 30} }

// settleTime is how long a run is given to put an object in its place, once it has written the note.
const settleTime = 24 * time.Hour

// Items returns what the run has kept, in order. A note that cannot be read is passed over.
func (r *Repository) Items() []Item { return r.itemsOf(r.runName()) }

func (r *Repository) itemsOf(run string) (items []Item) {
	folder := filepath.Join(r.root(), run)
	names, _ := os.ReadDir(folder) // Most runs have no folder.
	slices.SortStableFunc(names, func(a, b os.DirEntry) int { return cmp.Compare(len(a.Name()), len(b.Name())) })
	for _, name := range names {
		number, isNote := strings.CutSuffix(name.Name(), ".json")
		if _, err := strconv.ParseUint(number, 10, 64); !isNote || err != nil {
			continue
		}
		if stored, err := r.noteFile(run, number).Read(); err == nil && namesObject(string(stored.RawPath)) {
			stored.Path = string(stored.RawPath)
			stored.At = filepath.Join(folder, number, filepath.Base(stored.Path))
			items = append(items, stored.Item)
		}
	}
	return items
}

// namesObject is false for a path whose last name would lead out of its item's folder.
func namesObject(path string) bool {
	return filepath.IsAbs(path) && filepath.Clean(path) == path && path != "/"
}

// all returns the items of every run, oldest first.
func (r *Repository) all() (items []Item) {
	runs, _ := os.ReadDir(r.root())
	for _, run := range runs {
		items = append(items, r.itemsOf(run.Name())...)
	}
	return items
}

// Prune brings the items of earlier runs within the limits, if this run has added any. It spares permanent items,
// and any whose note it cannot read. The latest backup of each path has first claim to the room.
func (r *Repository) Prune(limits Limits) {
	if r.number == 0 {
		return
	}
	var latest, older []Item // Newest first.
	copies := map[string]int{}
	for _, item := range slices.Backward(r.all()) {
		ownRun := filepath.Base(filepath.Dir(filepath.Dir(item.At))) == r.runName()
		switch {
		case !exists(item.At): // A person has taken it back, or its run was killed.
			if written, err := os.Lstat(filepath.Dir(item.At) + ".json"); err == nil && r.Run.Sub(written.ModTime()) > settleTime {
				_ = os.Remove(filepath.Dir(item.At)) // Only if it is empty.
				if !exists(filepath.Dir(item.At)) {
					Drop(item)
				}
			}
			continue
		case item.Reason.Permanent():
			continue
		case ownRun: // It does not count, or one large change would push out all else.
		case copies[item.Path] == 0:
			latest = append(latest, item)
		case copies[item.Path] < limits.PerPath || item.Reason == Version:
			older = append(older, item)
		default:
			Drop(item)
		}
		copies[item.Path]++
	}
	for _, item := range slices.Concat(latest, older) {
		// One large file does not push out the small ones that are older.
		if limits.Items < 1 || item.Bytes > limits.Bytes {
			Drop(item)
			continue
		}
		limits.Items, limits.Bytes = limits.Items-1, limits.Bytes-item.Bytes
	}
}

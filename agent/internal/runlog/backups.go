package runlog

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"homeostat/agent/internal/state/backup"
)

func printable(item backup.Item) backup.Item {
	item.Path, item.At = text(item.Path), text(item.At)
	return item
}

func describeBackup(item backup.Item, object string) string {
	what := "the old " + item.Type
	if item.Path != object {
		what = "the old " + item.Path
	}
	if item.Gone {
		return what + " is no longer at " + item.At
	}
	return fmt.Sprintf("%s (mode %s, owner %d, group %d) is kept as %s", what, item.Mode, item.UID, item.GID, item.At)
}

// WithBackups brings a record of this host up to date with what is on its disk. It marks the backups that are gone,
// and adds those that the record lacks, because its run was killed or it had no room for them.
func (l Log) WithBackups(r Record) Record {
	r.Repairs = slices.Clone(r.Repairs)
	if r.Ending == Killed || r.Ending == Running || r.Omitted > 0 || slices.ContainsFunc(r.Repairs, func(f Finding) bool { return f.More > 0 }) {
		r.addBackups((&backup.Repository{Dirs: l.Dirs, Run: r.Started}).Items())
	}
	for i := range r.Repairs {
		f := &r.Repairs[i]
		f.Backups = slices.Clone(f.Backups)
		for j, kept := range f.Backups {
			// A name that had to be escaped cannot be looked up, but its folder can.
			_, err := os.Lstat(kept.At)
			if strings.Contains(kept.At, `\`) {
				_, err = os.Lstat(filepath.Dir(kept.At))
			}
			f.Backups[j].Gone = errors.Is(err, fs.ErrNotExist)
		}
	}
	return r
}

// addBackups gives each item that no finding has to the finding for its path, or else to one that stands for
// unlisted objects.
func (r *Record) addBackups(items []backup.Item) {
	listed, byObject, unlisted := map[string]bool{}, map[string]int{}, len(r.Repairs)-1
	// The repository's own path may be spelt through a link.
	number := func(item backup.Item) string { return filepath.Base(filepath.Dir(item.At)) }
	for i, f := range slices.Backward(r.Repairs) {
		if byObject[f.Object] = i; f.More > 0 {
			unlisted = i
		}
		for _, kept := range f.Backups {
			listed[number(kept)] = true
		}
	}
	for _, item := range items {
		i, found := byObject[text(item.Path)]
		if !found {
			i = unlisted
		}
		if !listed[number(item)] && i >= 0 {
			r.Repairs[i].Backups = append(slices.Clip(r.Repairs[i].Backups), printable(item))
		}
	}
}

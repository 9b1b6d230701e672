package schedule

import (
	"io/fs"
	"os"
	"time"
)

// stamps tell cheaply whether files have changed. A file that is missing has nil.
type stamps map[string]fs.FileInfo

func stampAll(paths []string) stamps {
	all := stamps{}
	for _, path := range paths {
		all[path], _ = os.Stat(path)
	}
	return all
}

func (all stamps) changed() bool {
	for path, old := range all {
		now, _ := os.Stat(path)
		if old == nil && now == nil {
			continue
		}
		if !os.SameFile(old, now) || !old.ModTime().Equal(now.ModTime()) || old.Size() != now.Size() || old.Mode() != now.Mode() {
			return true
		}
	}
	return false
}

func (all stamps) newest() (newest time.Time) {
	for _, info := range all {
		if info != nil && info.ModTime().After(newest) {
			newest = info.ModTime()
		}
	}
	return newest
}

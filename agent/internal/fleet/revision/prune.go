package revision

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	// maxSpare is how many folders are kept beside those in use and those that a rollback could want.
	maxSpare = 10
	// draftPrefix marks a folder that is not whole. One older than draftLife was left by a crash.
	draftPrefix = "draft-"
	draftLife   = time.Hour
)

// prune removes the oldest folders that nothing needs. What it cannot remove is tried again next time.
func (s *Store) prune() {
	l, err := s.read()
	if err != nil {
		return
	}
	needed := append(l.Current.Commits(), l.Trail...)
	entries, _ := os.ReadDir(s.trees())
	var spare []fs.FileInfo
	for _, entry := range entries {
		switch info, err := entry.Info(); {
		case err != nil || slices.Contains(needed, entry.Name()):
		case isID(entry.Name()):
			spare = append(spare, info)
		case strings.HasPrefix(entry.Name(), draftPrefix) && time.Since(info.ModTime()).Abs() > draftLife:
			_ = os.RemoveAll(filepath.Join(s.trees(), entry.Name()))
		}
	}
	slices.SortFunc(spare, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, info := range spare[min(len(spare), maxSpare):] {
		// It loses its name first, so that a fetch that is under way never sees a part of it.
		doomed := filepath.Join(s.trees(), draftPrefix+info.Name())
		_ = os.Rename(s.folder(info.Name()), doomed)
		_ = os.RemoveAll(doomed)
	}
}

package runlog

import (
	"path/filepath"
	"strings"
)

func absolute(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		return text(abs)
	}
	return text(path)
}

// resolved follows the links in as much of a path as exists.
func resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	if dir := filepath.Dir(path); dir != path {
		return filepath.Join(resolved(dir), filepath.Base(path))
	}
	return path
}

// within reports whether path is folder, or lies below it.
func within(path, folder string) bool {
	return path == folder || strings.HasPrefix(path, strings.TrimSuffix(folder, "/")+"/")
}

// Spellings gives the forms in which records may hold a path that a user typed.
func Spellings(path string) []string {
	abs, err := filepath.Abs(path)
	if err != nil {
		return []string{text(path)}
	}
	link := filepath.Join(resolved(filepath.Dir(abs)), filepath.Base(abs))
	return []string{text(path), text(abs), text(link), text(resolved(abs))}
}

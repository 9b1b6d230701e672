package runlog

import (
	"path/filepath"

	"homeostat/agent/internal/host/safefs"
)

func absolute(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		return text(abs)
	}
	return text(path)
}

// Spellings gives the forms in which records may hold a path that a user typed.
func Spellings(path string) []string {
	abs, err := filepath.Abs(path)
	if err != nil {
		return []string{text(path)}
	}
	link := filepath.Join(safefs.Resolved(filepath.Dir(abs)), filepath.Base(abs))
	return []string{text(path), text(abs), text(link), text(safefs.Resolved(abs))}
}

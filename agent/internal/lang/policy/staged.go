package policy

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Staged is a new version of a folder that is not yet in its place. Both paths are absolute.
type Staged struct{ Folder, At string }

// onDisk is where a file of the policy is to be read.
func (o LoadOptions) onDisk(path string) (actual string, isStaged bool) {
	if rest, ok := strings.CutPrefix(path, o.Staged.Folder+"/"); ok && o.Staged.At != "" {
		return filepath.Join(o.Staged.At, rest), true
	}
	return path, false
}

// home is the main file's folder, as it was before anything was read from it.
type home struct {
	path string
	was  os.FileInfo
}

func homeOf(main string) *home {
	h := &home{path: filepath.Dir(main)}
	h.path, _ = filepath.Abs(h.path)
	h.was, _ = os.Stat(h.path) // If this fails, so will reading the file.
	return h
}

// unchanged keeps a policy from being read half before and half after another run has fetched a new one.
func (h *home) unchanged() error {
	if is, err := os.Stat(h.path); h.was != nil && err == nil && !os.SameFile(h.was, is) {
		return fmt.Errorf("a new policy was put into %s while this one was being read; run again", h.path)
	}
	return nil
}

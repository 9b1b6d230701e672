package records

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"homeostat/agent/internal/action/records/recordfile"
	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/host/selection"
)

// filesAfter are the host's files as they will be once a rule has written its own. It implements recordfile.Files.
type filesAfter struct {
	// path is the rule's name for own.
	path    string
	own     safefs.Entry
	content string
}

func (f filesAfter) Glob(pattern string) ([]recordfile.File, error) {
	paths, err := selection.Glob(f.own.FS, pattern)
	if err != nil {
		return nil, fmt.Errorf("cannot tell which records are in force: %w", err)
	}
	for _, path := range []string{f.path, f.own.Path} { // It may be about to be made.
		if selection.Match(filepath.Clean(pattern), path) && !f.own.Exists() {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	var files []recordfile.File
	for _, path := range slices.Compact(paths) {
		if strings.HasPrefix(filepath.Base(path), ".") && !strings.HasPrefix(filepath.Base(pattern), ".") {
			continue
		}
		entry, err := f.own.FS.Stat(path)
		var content []byte
		if err == nil && entry.Type == safefs.Plain && entry.Path != f.own.Path {
			content, err = entry.Read(maxSize)
		}
		switch {
		case err != nil:
			return nil, fmt.Errorf("cannot tell which records are in force: %w", err)
		case entry.Path == f.own.Path:
			files = append(files, recordfile.File{Path: path, Content: f.content, Own: true})
		case entry.Exists(): // A link to /dev/null is an empty file.
			files = append(files, recordfile.File{Path: path, Content: string(content)})
		}
	}
	return files, nil
}

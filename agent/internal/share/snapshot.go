package share

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// File is a plain file or a link of a Snapshot. Folders are implied.
type File struct {
	// Path is relative, as in "modules/users".
	Path       string
	Executable bool
	// Content is a plain file's. It must not be changed afterwards.
	Content []byte
	// Target, unless empty, makes it a link. The server never follows it.
	Target string
}

// Snapshot is a folder in memory that never changes, so any number of requests may share it.
type Snapshot struct {
	entries []Entry
	content map[string][]byte
}

// NewSnapshot digests the files. It refuses paths that are not clean, or that clash.
func NewSnapshot(files []File) (*Snapshot, error) {
	s := &Snapshot{entries: []Entry{{Kind: Folder, Mode: 0o755}}, content: map[string][]byte{}}
	folders := map[string]bool{}
	for _, f := range files {
		if !isBelow(f.Path) {
			return nil, fmt.Errorf("%q is not a path within the folder", f.Path)
		}
		for folder := path.Dir(f.Path); folder != "." && !folders[folder]; folder = path.Dir(folder) {
			folders[folder] = true
			s.entries = append(s.entries, Entry{Path: Name(folder), Kind: Folder, Mode: 0o755})
		}
		e := Entry{Path: Name(f.Path), Kind: Link, Mode: 0o777, Target: Name(f.Target)}
		if f.Target == "" {
			sum := sha256.Sum256(f.Content)
			e.Kind, e.Mode, e.Size, e.SHA256 = Plain, 0o644, int64(len(f.Content)), hex.EncodeToString(sum[:])
			if s.content[f.Path] = f.Content; f.Executable {
				e.Mode = 0o755
			}
		}
		s.entries = append(s.entries, e)
	}
	slices.SortFunc(s.entries, func(a, b Entry) int {
		return slices.Compare(strings.Split(string(a.Path), "/"), strings.Split(string(b.Path), "/"))
	})
	if err := checkTree(s.entries); err != nil {
		return nil, err
	}
	return s, nil
}

// list describes what lies at a relative path, without the entries that are hidden.
func (s *Snapshot) list(root string, q Query, hidden func(relative string) bool) ([]Entry, error) {
	var entries []Entry
	for _, e := range s.entries {
		relative, ok := string(e.Path), true
		if root != "" {
			relative, ok = within(relative, root)
		}
		if e.Path = Name(relative); !ok || e.Depth() > q.Depth || hidden(relative) {
			continue
		}
		if e.Kind == Link && relative == "" {
			return nil, errLinkKept
		} else if e.Kind == Link && q.FollowLinks {
			e.Error = errLinkKept.Error()
		}
		entries = append(entries, e)
	}
	if entries == nil {
		return nil, fs.ErrNotExist
	}
	return entries, nil
}

func (s *Snapshot) open(relative string) (io.ReadCloser, error) {
	content, ok := s.content[relative]
	if !ok {
		return nil, fs.ErrNotExist
	}
	return io.NopCloser(bytes.NewReader(content)), nil
}

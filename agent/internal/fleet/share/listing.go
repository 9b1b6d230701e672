// Package share lets peers read files: the server's side, which obeys admit and deny, and the client's.
//
// A client asks for a listing, which has a digest for each file, and then for the files that it lacks.
// It believes neither: a listing must be a tree, and content must match its digest.
package share

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"path"
	"strings"
)

// Limits on what is shared.
const (
	// MaxEntries and MaxDepth bound one listing.
	MaxEntries = 100_000
	MaxDepth   = 500
	// MaxFileBytes bounds one file.
	MaxFileBytes = 4 << 30

	maxListingBytes = 64 << 20
	maxPathBytes    = 4096
)

const (
	listRoute    = "/v1/files/list"
	contentRoute = "/v1/files/content"
)

var errTooMany = fmt.Errorf("it holds more than the limit of %d entries; copy its subfolders with rules of their own", MaxEntries)

// Kind is what an Entry is. Sockets, pipes and devices are never listed.
type Kind string

// The kinds.
const (
	Plain  Kind = "file"
	Folder Kind = "folder"
	Link   Kind = "link"
)

// Name is a path or a link's text. It is escaped in JSON, which would spoil one that is not UTF-8.
type Name string

// MarshalText implements encoding.TextMarshaler.
func (n Name) MarshalText() ([]byte, error) {
	return []byte(strings.ReplaceAll(url.PathEscape(string(n)), "%2F", "/")), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (n *Name) UnmarshalText(text []byte) error {
	name, err := url.PathUnescape(string(text))
	*n = Name(name)
	return err
}

// Entry is one object of a listing.
type Entry struct {
	// Path leads from what was asked for, which itself has an empty one.
	Path Name `json:"path"`
	Kind Kind `json:"kind"`
	// Mode is at most 0777.
	Mode uint32 `json:"mode"`
	// Mtime and Ctime are in nanoseconds since 1970. Below a Mount they are 0.
	Mtime int64 `json:"mtime,omitempty"`
	Ctime int64 `json:"ctime,omitempty"`
	// Size and SHA256 belong to a plain file, and Target to a link.
	Size   int64  `json:"size,omitempty"`
	SHA256 string `json:"sha256,omitempty"`
	Target Name   `json:"target,omitempty"`
	// Error says why the server could not read the object. Nothing is then known of what a folder holds.
	Error string `json:"error,omitempty"`
}

// Depth is the number of names in the Path.
func (e Entry) Depth() int {
	if e.Path == "" {
		return 0
	}
	return strings.Count(string(e.Path), "/") + 1
}

// Listing describes a file, or a folder and what lies below it.
type Listing struct {
	// Tag is a digest of the Entries.
	Tag string `json:"tag"`
	// Entries begin with the root, and each folder's content follows it directly. A server leaves them
	// out if the client knows the Tag.
	Entries []Entry `json:"entries,omitempty"`
}

func newListing(entries []Entry) Listing {
	sum := sha256.New()
	_ = json.NewEncoder(sum).Encode(entries) // Neither an Entry nor a hash can fail.
	return Listing{Tag: hex.EncodeToString(sum.Sum(nil)), Entries: entries}
}

// checkTree refuses entries that could lead a copy out of its destination, or onto one path twice.
func checkTree(entries []Entry) error {
	switch {
	case len(entries) > MaxEntries:
		return errTooMany
	case len(entries) == 0 || entries[0].Path != "" || entries[0].Kind == Link:
		return errors.New("it does not begin with a file or folder")
	}
	seen := make(map[Name]bool, len(entries))
	var open []Name // The folders from the root down to the last entry.
	for i, e := range entries {
		depth := e.Depth()
		folder, _ := path.Split(string(e.Path))
		switch {
		case i > 0 && !isBelow(string(e.Path)) || depth > MaxDepth:
			return fmt.Errorf("%.200q is not a path within the folder", e.Path)
		case seen[e.Path]:
			return fmt.Errorf("%.200q occurs twice", e.Path)
		case i > 0 && (depth > len(open) || string(open[depth-1]) != strings.TrimSuffix(folder, "/")):
			return fmt.Errorf("%.200q does not follow its folder", e.Path)
		case !e.wellFormed():
			return fmt.Errorf("%.200q is described wrongly", e.Path)
		}
		seen[e.Path], open = true, open[:depth]
		if e.Kind == Folder {
			open = append(open, e.Path)
		}
	}
	return nil
}

func (e Entry) wellFormed() bool {
	switch {
	case e.Mode > 0o777:
		return false
	case e.Kind == Plain:
		return e.Error != "" || e.Size >= 0 && e.Size <= MaxFileBytes && len(e.SHA256) == 2*sha256.Size
	case e.Kind == Link:
		return e.Error != "" || e.Target != "" && len(e.Target) < maxPathBytes && !strings.Contains(string(e.Target), "\x00")
	}
	return e.Kind == Folder
}

// isBelow is true for a clean, relative path without "..".
func isBelow(relative string) bool { return relative != "" && isClean("/"+relative) }

func isClean(absolute string) bool {
	return path.IsAbs(absolute) && path.Clean(absolute) == absolute && len(absolute) < maxPathBytes && !strings.Contains(absolute, "\x00")
}

// within returns the way from a folder to a path that is the folder, or lies below it. Both are clean.
func within(file, folder string) (relative string, ok bool) {
	if file == folder {
		return "", true
	}
	return strings.CutPrefix(file, strings.TrimSuffix(folder, "/")+"/")
}

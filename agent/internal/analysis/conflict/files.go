package conflict

import (
	"path"
	"slices"
	"strings"

	"homeostat/agent/internal/analysis/claim"
	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/host/selection"
)

// sample is an object that a claim is surely about. A wildcard in its path stands for any name that fits.
type sample struct {
	path  string
	types []safefs.Type
}

// common returns objects that two claims are both about.
func (s *search) common(a, b claim.Files) []sample {
	var found []sample
	for _, pair := range [...][2]claim.Files{{a, b}, {b, a}} {
		for _, object := range s.samples(pair[0]) {
			other := pair[1]
			types, ok := commonTypes(object.types, other.Types)
			if types == nil && other.Below.Depth > 0 && object.path == other.Path {
				types = []safefs.Type{safefs.Folder}
			}
			if ok && s.covers(other, object.path) {
				found = append(found, sample{object.path, types})
			}
		}
	}
	return found
}

func (s *search) samples(f claim.Files) []sample {
	var all []sample
	if f.Self && f.Below.Depth == 0 {
		return []sample{{f.Path, f.Types}}
	}
	if types, ok := commonTypes(f.Types, []safefs.Type{safefs.Folder}); ok && f.Self {
		all = append(all, sample{f.Path, types})
	}
	names := f.Below.Include
	if names == nil {
		names = []string{"*"}
	}
	for _, name := range names {
		if child := path.Join(f.Path, name); f.Below.Depth > 0 && f.Below.Names(child) && !f.Below.Skips(child, s.ignored) {
			all = append(all, sample{child, f.Types})
		}
	}
	return all
}

// covers is true if the object at a path is among the files, whatever its type.
func (s *search) covers(f claim.Files, object string) bool {
	root, names := split(f.Path), split(object)
	depth := len(names) - len(root)
	if f.Some || depth < 0 || depth > f.Below.Depth || depth == 0 && !f.Self || !slices.EqualFunc(root, names[:len(root)], selection.Match) {
		return false
	}
	for i := len(root); i < len(names); i++ {
		if f.Below.Skips("/"+strings.Join(names[:i+1], "/"), s.ignored) {
			return false
		}
	}
	return depth == 0 || f.Below.Names(object)
}

func split(path string) []string {
	if path == "/" {
		return nil
	}
	return strings.Split(path[1:], "/")
}

// commonTypes takes none to mean any.
func commonTypes(a, b []safefs.Type) ([]safefs.Type, bool) {
	if a == nil || b == nil {
		return slices.Concat(a, b), true
	}
	both := slices.DeleteFunc(slices.Clone(a), func(t safefs.Type) bool { return !slices.Contains(b, t) })
	return both, len(both) > 0
}

// anchor is the part of a path before its first wildcard. Claims can meet only if one's anchor is, or lies below, the other's.
func anchor(pattern string) string {
	for selection.HasWildcard(pattern) {
		pattern = path.Dir(pattern)
	}
	return pattern
}

// reachesDown is true if the files may lie below their anchor.
func reachesDown(f claim.Files) bool { return f.Below.Depth > 0 || selection.HasWildcard(f.Path) }

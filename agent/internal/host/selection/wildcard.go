package selection

import (
	"errors"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/rule"
)

// Match is true if name fits a wildcard pattern, with *, ? and [...] as in the shell, except that * also
// matches a leading dot. A malformed pattern matches only itself.
func Match(pattern, name string) bool {
	if pattern == name {
		return true
	}
	matched, _ := path.Match(strings.ReplaceAll(pattern, "[!", "[^"), name)
	return matched
}

// HasWildcard is true if the text holds *, ? or [.
func HasWildcard(text string) bool { return strings.ContainsAny(text, "*?[") }

// Glob returns the existing paths that fit an absolute pattern. A path without wildcards, or one that exists
// as it is written, is returned as it is. A wildcard in the middle never matches a link that cannot be trusted.
func Glob(fs safefs.FS, pattern string) ([]string, error) {
	if !HasWildcard(pattern) {
		return []string{pattern}, nil
	}
	if e, err := fs.Lstat(pattern); err == nil && e.Exists() {
		return []string{pattern}, nil
	}
	parents, err := Glob(fs, path.Dir(pattern))
	var paths []string
	for _, parent := range parents {
		folder, statErr := fs.Stat(parent)
		if statErr == nil && folder.Type == safefs.Folder {
			var names []string
			names, statErr = matchesIn(folder, path.Base(pattern))
			for _, name := range names {
				paths = append(paths, path.Join(parent, name))
			}
		}
		stray := HasWildcard(path.Dir(pattern)) && (errors.Is(statErr, safefs.ErrUntrusted) || errors.Is(statErr, unix.ELOOP))
		if !stray && !errors.Is(statErr, unix.ENOTDIR) {
			err = errors.Join(err, statErr)
		}
	}
	return paths, err
}

// Roots is Glob, without the paths in which a wildcard stands for something that a walk would ignore.
func (s Selection) Roots(host *rule.Host, pattern string) ([]string, error) {
	if HasWildcard(pattern) {
		if _, err := host.Policy.Ignored(); err != nil {
			return nil, err
		}
	}
	paths, err := Glob(host.FS, pattern)
	return slices.DeleteFunc(paths, func(found string) bool {
		for written := pattern; written != found; written, found = path.Dir(written), path.Dir(found) {
			if !HasWildcard(path.Base(written)) {
				continue
			}
			if e, err := host.FS.Lstat(found); s.Ignores(host, found) || err == nil && s.isAgents(host, e) {
				return true
			}
		}
		return false
	}), err
}

func matchesIn(folder safefs.Entry, pattern string) (names []string, err error) {
	if !HasWildcard(pattern) {
		child, err := folder.Lookup(pattern)
		if child.Exists() {
			names = append(names, pattern)
		}
		return names, err
	}
	err = folder.Each(func(child safefs.Entry, _ error) error {
		if Match(pattern, child.Name()) {
			names = append(names, child.Name())
		}
		return nil
	})
	return names, err
}

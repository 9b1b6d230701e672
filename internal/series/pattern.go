package series

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// Globs are names of observables, or patterns with *, ? and [a-z].
type Globs []string

// CheckGlob says why text is neither a name nor a pattern, or returns nil.
func CheckGlob(text string) error {
	if _, err := path.Match(text, ""); err != nil || text == "" {
		return fmt.Errorf(`%.70q is not a name or a glob such as "diskfree*"`, text)
	}
	return nil
}

// IsGlob reports whether text has a wildcard.
func IsGlob(text string) bool { return strings.ContainsAny(text, "*?[") }

// Matches reports whether a name fits a glob that has passed CheckGlob.
func Matches(glob, name string) bool {
	matched, _ := path.Match(glob, name)
	return matched
}

// Has reports whether a name fits any of the globs.
func (g Globs) Has(name string) bool {
	return slices.ContainsFunc(g, func(glob string) bool { return Matches(glob, name) })
}

// MatchForeign matches the name of a series in another program's file. It knows only *, since such names
// are full of brackets and slashes. A Prometheus metric's name matches all its series.
func MatchForeign(pattern, name string) bool {
	metric, _, labelled := strings.Cut(name, "{")
	if labelled && MatchForeign(pattern, metric) {
		return true
	}
	head, pattern, wild := strings.Cut(pattern, "*")
	name, ok := strings.CutPrefix(name, head)
	if !ok || !wild {
		return ok && name == ""
	}
	for {
		part, rest, more := strings.Cut(pattern, "*")
		if !more {
			return strings.HasSuffix(name, part)
		}
		if _, name, ok = strings.Cut(name, part); !ok {
			return false
		}
		pattern = rest
	}
}

package attribute

import (
	"slices"
	"strings"
)

// Asks is false if a rule gives no mode, owner or group.
func (w Wanted) Asks() bool { return w.mode != nil || w.owners != nil || w.groups != nil }

// Clash returns the option, of mode, owner and group, in which no file or folder can please both. It is
// "" if there is none. It looks no name up.
func (w Wanted) Clash(other Wanted, folder bool) string {
	agree := func(start uint32) bool {
		bits := other.mode.apply(w.mode.apply(start, folder, !w.exactFolders), folder, !other.exactFolders)
		return w.mode.apply(bits, folder, !w.exactFolders) == bits
	}
	switch {
	case !agree(0) && !agree(allBits):
		return "mode"
	case disjoint(w.owners, other.owners):
		return "owner"
	case disjoint(w.groups, other.groups):
		return "group"
	}
	return ""
}

// disjoint is true if two lists surely share no account. A name may stand for any number, but root is 0.
func disjoint(these, those []string) bool {
	isNumber := func(name string) bool { return strings.Trim(name, "0123456789") == "" }
	maySame := func(a, b string) bool {
		if isNumber(b) {
			a, b = b, a
		}
		if isNumber(a) && !isNumber(b) {
			return (a == "0") == (b == "root" || b == "wheel")
		}
		return a == b
	}
	return len(these) > 0 && len(those) > 0 && !slices.ContainsFunc(these, func(a string) bool {
		return slices.ContainsFunc(those, func(b string) bool { return maySame(a, b) })
	})
}

package packages

import (
	"cmp"
	"strings"
)

// related reports whether the result of a comparison satisfies a cmp= option.
func related(order int, relation string) bool {
	switch relation {
	case "eq":
		return order == 0
	case "ne":
		return order != 0
	case "gt":
		return order > 0
	case "ge":
		return order >= 0
	case "lt":
		return order < 0
	}
	return order <= 0
}

// version is epoch:upstream-release. Only upstream is needed.
type version struct{ epoch, upstream, release string }

func parseVersion(text string) (v version) {
	if epoch, rest, ok := strings.Cut(text, ":"); ok {
		v.epoch, text = epoch, rest
	}
	if i := strings.LastIndexByte(text, '-'); i >= 0 {
		text, v.release = text[:i], text[i+1:]
	}
	v.upstream = text
	return v
}

// asPreciseAs leaves out the epoch and the release of an installed version, if the rule's version does.
func asPreciseAs(have, want string) string {
	v, wanted := parseVersion(have), parseVersion(want)
	text := v.upstream
	if wanted.epoch != "" {
		text = cmp.Or(v.epoch, "0") + ":" + text
	}
	// Debian's upstream version may hold a hyphen itself, as in 1.0-beta-2.
	if v.release != "" && wanted.release != "" && v.upstream != wanted.upstream+"-"+wanted.release {
		text += "-" + v.release
	} else if wanted.release == "" && strings.Contains(v.upstream, "-") {
		text += "-" // An empty release, so that the end of upstream is not taken for one.
	}
	return text
}

// compareDebian orders versions as deb-version(7) says.
func compareDebian(have, want string) int {
	a, b := parseVersion(have), parseVersion(want)
	return cmp.Or(compareNumbers(a.epoch, b.epoch), compareDebianPart(a.upstream, b.upstream), compareDebianPart(a.release, b.release))
}

func compareDebianPart(a, b string) int {
	for a != "" || b != "" {
		if order := cmp.Compare(debianRank(a), debianRank(b)); order != 0 {
			return order
		}
		if debianRank(a) != 0 {
			a, b = a[1:], b[1:]
			continue
		}
		var x, y string
		x, a = cutRun(a, isDigit)
		y, b = cutRun(b, isDigit)
		if order := compareNumbers(x, y); order != 0 {
			return order
		}
	}
	return 0
}

// debianRank places the first character: a tilde, then a digit or the end, then letters, then the rest.
func debianRank(text string) int {
	switch {
	case text == "" || isDigit(rune(text[0])):
		return 0
	case text[0] == '~':
		return -1
	case isLetter(rune(text[0])):
		return int(text[0])
	}
	return 256 + int(text[0])
}

// compareRPM orders versions as rpm-version(7) says.
func compareRPM(have, want string) int {
	a, b := parseVersion(have), parseVersion(want)
	return cmp.Or(compareNumbers(a.epoch, b.epoch), compareRPMPart(a.upstream, b.upstream), compareRPMPart(a.release, b.release))
}

// The kinds of segment in an rpm version, from the oldest.
const (
	tilde = iota
	end
	caret
	letters
	digits
)

func compareRPMPart(a, b string) int {
	for {
		kind, x, restA := rpmSegment(a)
		other, y, restB := rpmSegment(b)
		order := strings.Compare(x, y)
		if kind == digits {
			order = compareNumbers(x, y)
		}
		if order = cmp.Or(cmp.Compare(kind, other), order); order != 0 || kind == end {
			return order
		}
		a, b = restA, restB
	}
}

func rpmSegment(text string) (kind int, segment, rest string) {
	_, text = cutRun(text, func(r rune) bool { return !isDigit(r) && !isLetter(r) && r != '~' && r != '^' })
	switch {
	case text == "":
		return end, "", ""
	case text[0] == '~':
		return tilde, "", text[1:]
	case text[0] == '^':
		return caret, "", text[1:]
	case isDigit(rune(text[0])):
		segment, rest = cutRun(text, isDigit)
		return digits, segment, rest
	}
	segment, rest = cutRun(text, isLetter)
	return letters, segment, rest
}

// compareNumbers takes digits of any length, and none for zero.
func compareNumbers(a, b string) int {
	a, b = strings.TrimLeft(a, "0"), strings.TrimLeft(b, "0")
	return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b))
}

func cutRun(text string, belongs func(rune) bool) (run, rest string) {
	rest = strings.TrimLeftFunc(text, belongs)
	return text[:len(text)-len(rest)], rest
}

func isDigit(r rune) bool  { return r >= '0' && r <= '9' }
func isLetter(r rune) bool { return r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' }

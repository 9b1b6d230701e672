package recordfile

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// kind is the type of a field.
type kind struct {
	// wanted completes "it must be".
	wanted string
	fits   func(value string) bool
	// choices take the place of fits.
	choices []string
	// spaced is true if a value may hold blanks, and loose if their number means nothing.
	spaced, loose bool
}

func parseKind(name string) (kind, error) {
	anything := func(string) bool { return true }
	switch name {
	case "word":
		return kind{wanted: "one word", fits: isWord}, nil
	case "words":
		return kind{fits: anything, spaced: true, loose: true}, nil
	case "text":
		return kind{fits: anything, spaced: true}, nil
	case "int":
		return kind{wanted: "a whole number", fits: func(s string) bool { _, err := strconv.ParseInt(s, 10, 64); return err == nil }}, nil
	case "port":
		return between(1, 65535), nil
	case "address":
		return kind{wanted: "an IP address", fits: isAddress}, nil
	case "hostname":
		return kind{wanted: "a host name", fits: isHostName}, nil
	case "hostnames":
		return kind{wanted: "host names", spaced: true, loose: true, fits: func(s string) bool {
			return !slices.ContainsFunc(strings.Fields(s), func(name string) bool { return !isHostName(name) })
		}}, nil
	case "path":
		return kind{wanted: "an absolute path", fits: func(s string) bool { return strings.HasPrefix(s, "/") }}, nil
	}
	if choices := strings.Split(name, "|"); len(choices) > 1 {
		return kind{wanted: "one of " + strings.Join(choices, ", "), choices: choices}, nil
	}
	from, to, _ := strings.Cut(name, "..")
	low, badLow := strconv.ParseInt(from, 10, 64)
	high, badHigh := strconv.ParseInt(to, 10, 64)
	if badLow != nil || badHigh != nil || low > high {
		return kind{}, fmt.Errorf("%q is not one of the types word, words, text, int, port, address, hostname, hostnames and path, "+
			"a range such as 0..9, or a choice such as yes|no", name)
	}
	return between(low, high), nil
}

func between(low, high int64) kind {
	return kind{wanted: fmt.Sprintf("a number from %d to %d", low, high), fits: func(s string) bool {
		n, err := strconv.ParseInt(s, 10, 64)
		return err == nil && low <= n && n <= high
	}}
}

func (k kind) check(name, value string, ignoreCase bool) error {
	chosen := slices.ContainsFunc(k.choices, func(c string) bool { return c == value || ignoreCase && strings.EqualFold(c, value) })
	if chosen || k.fits != nil && k.fits(value) {
		return nil
	}
	return fmt.Errorf("%s must be %s, not %q", name, k.wanted, value)
}

func isWord(s string) bool { return s != "" && !strings.ContainsAny(s, blanks) }

func isAddress(s string) bool {
	_, err := netip.ParseAddr(s)
	return err == nil
}

func isHostName(s string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."
	return s != "" && len(s) <= 253 && strings.Trim(s, allowed) == "" && !isAddress(s)
}

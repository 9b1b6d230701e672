package share

import (
	"errors"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"

	"homeostat/agent/internal/fleet/identity"
)

// Rule is one line of admit or deny. It covers its path, and all below.
type Rule struct {
	// Path is absolute and clean.
	Path string
	// Peers come from ParsePeer.
	Peers []string
}

// Rules say who may read what. The zero value shares nothing, and Deny always wins.
type Rules struct{ Admit, Deny []Rule }

// ParsePeer reads a peer's name, a pattern of names with * and ?, or a fingerprint.
func ParsePeer(word string) (string, error) {
	word = strings.ToLower(word)
	if strings.HasPrefix(word, "sha256-") {
		fingerprint, err := identity.ParseFingerprint(word)
		return string(fingerprint), err
	}
	_, err := netip.ParsePrefix(word)
	if err == nil || strings.Contains(word, ":") || strings.Contains(word, ".") && strings.Trim(word, "0123456789.*?-") == "" {
		return "", errors.New(word + " is an address, but a peer is known by its key")
	}
	if _, err := identity.ParseName(strings.NewReplacer("*", "x", "?", "x").Replace(word)); err != nil {
		return "", fmt.Errorf("%q is no peer's name, pattern of names or fingerprint", word)
	}
	return word, nil
}

// Matches reports whether a word from ParsePeer stands for a peer.
func Matches(word string, p identity.Peer) bool {
	matches, _ := path.Match(word, p.Name) // ParsePeer lets no malformed pattern through.
	return matches || p.Is(word)
}

// view is the paths that the rules admit and deny to one peer.
type view struct{ admitted, denied []string }

func (r Rules) viewOf(p identity.Peer) view {
	return view{admitted: pathsFor(r.Admit, p), denied: pathsFor(r.Deny, p)}
}

func pathsFor(rules []Rule, p identity.Peer) []string {
	var paths []string
	for _, rule := range rules {
		if slices.ContainsFunc(rule.Peers, func(word string) bool { return Matches(word, p) }) {
			paths = append(paths, rule.Path)
		}
	}
	return paths
}

func (v view) allows(file string) bool { return covers(v.admitted, file) && !covers(v.denied, file) }

func covers(folders []string, file string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { _, ok := within(file, folder); return ok })
}

// Mention reports whether anything at or below a path is admitted to anybody.
func (r Rules) Mention(folder string) bool {
	return slices.ContainsFunc(r.Admit, func(rule Rule) bool {
		return covers([]string{rule.Path}, folder) || covers([]string{folder}, rule.Path)
	})
}

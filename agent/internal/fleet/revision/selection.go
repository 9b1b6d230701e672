package revision

import (
	"maps"
	"slices"
	"strings"
)

// Selection gives each host a commit, by its full id. Treat it as a value: With and Everywhere copy it.
type Selection struct {
	// Sequence counts the changes so far. Set refuses a Selection made from an outdated one.
	Sequence uint64 `json:"sequence"`
	// Live is for every host that is not pinned, and so for those that join later.
	Live string `json:"live"`
	// Pinned lists, for other commits, the sorted names of the hosts that get them instead.
	Pinned map[string][]string `json:"pinned,omitempty"`
}

// For returns a host's commit, or "" if there is none. host is its name in the trust store.
func (s Selection) For(host string) string {
	for commit, hosts := range s.Pinned {
		if _, found := slices.BinarySearch(hosts, host); found {
			return commit
		}
	}
	return s.Live
}

// With gives commit to hosts, and leaves the others as they are. The Live commit ends their pins.
func (s Selection) With(commit string, hosts ...string) Selection {
	byHost := map[string]string{}
	for pinned, names := range s.Pinned {
		for _, name := range names {
			byHost[name] = pinned
		}
	}
	for _, name := range hosts {
		byHost[name] = commit
	}
	s.Pinned = nil
	for _, name := range slices.Sorted(maps.Keys(byHost)) {
		if pinned := byHost[name]; pinned != s.Live {
			if s.Pinned == nil {
				s.Pinned = map[string][]string{}
			}
			s.Pinned[pinned] = append(s.Pinned[pinned], name)
		}
	}
	return s
}

// Everywhere makes commit live for all hosts, and ends every pin.
func (s Selection) Everywhere(commit string) Selection {
	return Selection{Sequence: s.Sequence, Live: commit}
}

// Same reports whether both give every host the same commit.
func (s Selection) Same(other Selection) bool {
	return s.Live == other.Live && maps.EqualFunc(s.Pinned, other.Pinned, slices.Equal)
}

// Commits lists those in use, the Live one first.
func (s Selection) Commits() []string {
	pinned := slices.Sorted(maps.Keys(s.Pinned))
	if s.Live == "" {
		return pinned
	}
	return append([]string{s.Live}, pinned...)
}

// Short abbreviates a commit's id, as run records do.
func Short(commit string) string { return commit[:min(len(commit), 8)] }

// isID accepts SHA-1 and SHA-256. Ids become the names of folders.
func isID(text string) bool {
	return (len(text) == 40 || len(text) == 64) && strings.Trim(text, "0123456789abcdef") == ""
}

func allIDs(commits []string) bool {
	return !slices.ContainsFunc(commits, func(commit string) bool { return !isID(commit) })
}

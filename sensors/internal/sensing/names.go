package sensing

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"homeostat/internal/exchange/feed"
)

const (
	// MaxInstances is how many instances have a name at one time.
	MaxInstances = 64
	// forgetAfter is how long an instance must be gone before a newcomer may take its place.
	forgetAfter   = 24 * time.Hour
	maxNameLength = 40
)

// Names gives instances, such as mount points, the endings of their observables' names.
// It is safe for concurrent use.
type Names struct {
	mu    sync.Mutex
	names map[string]string
	seen  map[string]time.Time
}

// NewNames continues from names given earlier, leaving out any that it could not have given.
func NewNames(earlier map[string]string, now time.Time) *Names {
	n := &Names{names: map[string]string{}, seen: map[string]time.Time{}}
	for _, key := range slices.Sorted(maps.Keys(earlier)) {
		if name := earlier[key]; len(n.names) < MaxInstances && n.usable(name) {
			n.names[key], n.seen[key] = name, now
		}
	}
	return n
}

// Name returns the instance's name, which is numbered if it would clash with another
// or end like a class. It returns false when there is no room for another instance.
func (n *Names) Name(key string, now time.Time) (string, bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	name, ok := n.names[key]
	if !ok {
		if len(n.names) >= MaxInstances && !n.forgetOne(now) {
			return "", false
		}
		name = Plain(key)
		for number := 2; !n.usable(name); number++ {
			name = Plain(key) + "_" + strconv.Itoa(number)
		}
		n.names[key] = name
	}
	n.seen[key] = now
	return name, true
}

// All returns a copy of the names, by instance.
func (n *Names) All() map[string]string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return maps.Clone(n.names)
}

func (n *Names) usable(name string) bool {
	for _, taken := range n.names {
		if taken == name {
			return false
		}
	}
	return name != "" && feed.ValidName("x_"+name) == nil
}

func (n *Names) forgetOne(now time.Time) bool {
	oldest, longest := "", forgetAfter
	for key, seen := range n.seen {
		if gone := now.Sub(seen); gone > longest {
			oldest, longest = key, gone
		}
	}
	delete(n.names, oldest)
	delete(n.seen, oldest)
	return oldest != ""
}

// Plain is an instance's name before any numbering: "/var/log" gives "var_log".
func Plain(key string) string {
	name := cmp.Or(Words(key), "other")
	return strings.TrimRight(name[:min(len(name), maxNameLength)], "_")
}

// Words returns the runs of a-z and 0-9 in text, in lower case and joined by underscores.
func Words(text string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(text), func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < '0' || r > '9')
	}), "_")
}

// Has reports whether the instance has been given a name.
func (n *Names) Has(key string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.names[key] != ""
}

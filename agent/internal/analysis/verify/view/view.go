// Package view makes throwaway copy-on-write views of the host.
//
// Three processes take part. The owner calls Open. The keeper is process 1 of new namespaces: it builds
// the view, and alone can compare it with the host. For each Run it starts a guest, which has none of the
// privileges that reach past namespaces. Keeper and guest are this same program, started as
// "PROGRAM Command ROLE", and it must then call Serve.
package view

import (
	"maps"
	"slices"
	"strings"
)

// Command is the program's first argument in a keeper and a guest.
const Command = "verify-inside"

const (
	keeperRole = "keeper"
	guestRole  = "guest"
)

// Object is what counts of a file, folder or link. Times do not. The zero Object is one that was removed.
type Object struct {
	// Mode holds the type too.
	Mode, UID, GID uint32
	// Content is a file's digest or a link's target. It is empty if it is the same as on the host.
	Content string
}

// State holds, by path, each object that is not as it is on the host.
type State map[string]Object

// Differences returns the sorted paths at which two states differ.
func (s State) Differences(other State) []string {
	differs := map[string]bool{}
	for _, pair := range [][2]State{{s, other}, {other, s}} {
		for path, object := range pair[0] {
			if counterpart, found := pair[1][path]; !found || counterpart != object {
				differs[path] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(differs))
}

// Layout says where a view is not a true copy of the host.
type Layout struct {
	// Copied has an entry for each mount point. It is false where the view is read-only or empty instead.
	Copied map[string]bool
	// Notes explain the mounts of ordinary files that could not be copied.
	Notes []string
}

// IsCopied reports whether a change at a path would go as it would on the host.
func (l Layout) IsCopied(path string) bool {
	for ; strings.HasPrefix(path, "/"); path = path[:strings.LastIndexByte(path, '/')] {
		if copied, found := l.Copied[path]; found {
			return copied
		}
	}
	return true
}

// Work is what a guest does. It turns the input of Run into its output, and may look at the state meanwhile.
type Work func(input []byte, layout Layout, state func() (State, error)) ([]byte, error)

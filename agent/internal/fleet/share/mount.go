package share

import (
	"fmt"
	"path"
	"slices"
	"sync"

	"homeostat/agent/internal/fleet/identity"
)

// maxRemembered bounds the listings of mounted folders that a server keeps.
const maxRemembered = 16

// Mount returns the folder that a peer is to see now. Nothing in that folder may ever change.
// It is called for each request, from many goroutines, and its error is told to the peer.
type Mount func(from identity.Peer) (folder string, err error)

// moved is the view of a folder that is shown at another path. It reaches nothing outside the folder.
func (v view) moved(shown, folder string) view {
	move := func(paths []string) (moved []string) {
		for _, p := range paths {
			if relative, ok := within(p, shown); ok {
				moved = append(moved, path.Join(folder, relative))
			} else if _, ok := within(shown, p); ok {
				moved = append(moved, folder)
			}
		}
		return moved
	}
	return view{admitted: move(v.admitted), denied: move(v.denied)}
}

// mounted remembers listings, so that a fleet's question for new policy reads no file.
type mounted struct {
	mu       sync.Mutex
	listings map[string]Listing
}

func (m *mounted) listing(v view, q Query, list func() ([]Entry, error)) (Listing, error) {
	key := fmt.Sprintf("%q %q %s", v.admitted, v.denied, q.encode(""))
	m.mu.Lock()
	listing, ok := m.listings[key]
	m.mu.Unlock()
	if ok {
		return listing, nil
	}
	entries, err := list()
	if err != nil {
		return Listing{}, err
	}
	for i := range entries { // The folder of an older revision may well be the newer on the disk.
		entries[i].Mtime, entries[i].Ctime = 0, 0
	}
	listing = newListing(entries)
	if !slices.ContainsFunc(entries, func(e Entry) bool { return e.Error != "" }) {
		m.mu.Lock()
		if m.listings == nil || len(m.listings) == maxRemembered {
			m.listings = map[string]Listing{}
		}
		m.listings[key] = listing
		m.mu.Unlock()
	}
	return listing, nil
}

package share

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"homeostat/agent/internal/state"
	"homeostat/internal/state/statedir"
)

// forgetTime is how long the listing of a rule that is gone may stay. One in use is merely fetched again.
const forgetTime = 30 * 24 * time.Hour

// ListingCache keeps the last listing of each folder, so that an unchanged one is not sent again. It only
// saves traffic: what cannot be read or written is done without.
type ListingCache struct {
	Dirs     statedir.Dirs
	ReadOnly bool
}

// List is Client.List, with the answer that it gave before.
func (m ListingCache) List(ctx context.Context, c *Client, q Query) (Listing, error) {
	id := sha256.Sum256([]byte(string(c.peer.Peer.Fingerprint) + q.encode("")))
	file := state.File[Listing]{Dirs: m.Dirs, Name: fmt.Sprintf("listing-%.12x.json", id), Version: 1, MaxBytes: maxListingBytes}
	known, err := file.Read()
	if err != nil || newListing(known.Entries).Tag != known.Tag {
		known = Listing{}
	}
	listing, err := c.List(ctx, q, known)
	if err == nil && !m.ReadOnly && listing.Tag != known.Tag && len(listing.Entries) > 1 {
		m.forgetOld()
		_ = file.Write(listing)
	}
	return listing, err
}

func (m ListingCache) forgetOld() {
	files, _ := os.ReadDir(m.Dirs.Agent)
	for _, file := range files {
		if ours, _ := filepath.Match("listing-*.json", file.Name()); !ours {
			continue
		}
		if info, err := file.Info(); err == nil && time.Since(info.ModTime()) > forgetTime {
			_ = os.Remove(filepath.Join(m.Dirs.Agent, file.Name()))
		}
	}
}

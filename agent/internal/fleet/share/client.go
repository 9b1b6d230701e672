package share

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"time"

	"homeostat/agent/internal/fleet/peer"
	"homeostat/agent/internal/state"
	"homeostat/internal/state/statedir"
)

// Query asks for a listing.
type Query struct {
	// Path is absolute and clean.
	Path string
	// Depth is how many levels of a folder to list, up to MaxDepth.
	Depth int
	// FollowLinks lists a link to a shared plain file as that file, and any other link with an Error.
	FollowLinks bool
}

func (q Query) encode(known string) string {
	values := url.Values{"path": {q.Path}, "depth": {strconv.Itoa(q.Depth)}, "known": {known}}
	if q.FollowLinks {
		values.Set("follow", "true")
	}
	return values.Encode()
}

// Client reads one server's files. It is not safe for concurrent use.
type Client struct {
	peer *peer.Client
	lost error
	// stale is true if a file has turned out to differ from the last listing.
	stale bool
}

// NewClient leaves it to the caller to close the connection.
func NewClient(to *peer.Client) *Client { return &Client{peer: to} }

// Lost says why the server stopped answering, if it did. It is then asked nothing more, so that a
// policy of many rules waits for it only once.
func (c *Client) Lost() error { return c.lost }

// Stale reports whether a file has changed or gone since the last List, so that a new listing may help.
func (c *Client) Stale() bool { return c.stale }

// List returns a listing that is a well-formed tree. known, which may be empty, is an earlier answer
// to the same Query: if nothing has changed, it is not sent again.
func (c *Client) List(ctx context.Context, q Query, known Listing) (Listing, error) {
	if c.lost != nil {
		return Listing{}, c.lost
	}
	c.stale = false
	var listing Listing
	if err := c.peer.Call(ctx, http.MethodGet, listRoute+"?"+q.encode(known.Tag), nil, &listing, maxListingBytes); err != nil {
		return Listing{}, c.note(ctx, err)
	}
	if listing.Entries == nil && listing.Tag == known.Tag {
		listing = known
	}
	if err := checkTree(listing.Entries); err != nil {
		return Listing{}, fmt.Errorf("the listing from %s is refused: %w", c.peer.Peer.Name, err)
	}
	return listing, nil
}

// note takes any failure but a refusal, or the caller's own deadline, for the loss of the server.
func (c *Client) note(ctx context.Context, err error) error {
	if _, refused := errors.AsType[*peer.Refusal](err); !refused && ctx.Err() == nil {
		c.lost = err
	}
	return err
}

// Open reads a plain file of the listing of root. The reader fails, rather than end, unless it has
// given exactly what the entry describes.
func (c *Client) Open(ctx context.Context, root string, e Entry) (io.ReadCloser, error) {
	if c.lost != nil {
		return nil, c.lost
	}
	query := url.Values{"path": {path.Join(root, string(e.Path))}}
	response, err := c.peer.Do(ctx, http.MethodGet, contentRoute+"?"+query.Encode(), nil, nil) //nolint:bodyclose // The caller closes it.
	if refusal, ok := errors.AsType[*peer.Refusal](err); ok && refusal.Status == http.StatusNotFound {
		c.stale = true
	}
	if err != nil {
		return nil, c.note(ctx, err)
	}
	cut := func(err error) error {
		return c.note(ctx, fmt.Errorf("the transfer from %s was cut: %w", c.peer.Peer.Name, err))
	}
	return &transfer{ReadCloser: response.Body, left: e.Size, want: e.SHA256, sum: sha256.New(), cut: cut, stale: &c.stale}, nil
}

// errMismatch is for content that is not what its listing promised.
var errMismatch = errors.New("the server sent other content than it listed, as when a file changes meanwhile; the next run tries again")

type transfer struct {
	io.ReadCloser
	left  int64
	want  string
	sum   hash.Hash
	cut   func(error) error
	stale *bool
	// err is given again to a caller that took it, along with the last bytes, for no error.
	err error
}

func (t *transfer) Read(p []byte) (n int, err error) {
	if t.err != nil {
		return 0, t.err
	}
	n, err = t.ReadCloser.Read(p)
	t.sum.Write(p[:n])
	ended := errors.Is(err, io.EOF)
	switch t.left -= int64(n); {
	case t.left < 0, ended && (t.left > 0 || hex.EncodeToString(t.sum.Sum(nil)) != t.want):
		n, err, *t.stale = 0, errMismatch, true
	case err != nil && !ended:
		err = t.cut(err)
	}
	t.err = err
	return n, err
}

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

package share

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path"
	"slices"
	"strconv"
	"sync"
	"time"

	"homeostat/agent/internal/fleet/identity"
	"homeostat/agent/internal/fleet/peer"
	"homeostat/agent/internal/host/safefs"
)

// keepAlive is how often a client hears from a server that is busy with digests.
const keepAlive = 5 * time.Second

// Server shares files. Its fields must not change once it answers.
type Server struct {
	Rules Rules
	// Mounts stand in for the disk at some paths, such as /policy. The Rules govern them too.
	Mounts map[string]Mount
	// Private paths of the disk are denied to everybody.
	Private []string
	// Log, unless nil, is told of each refusal.
	Log func(message string)

	digests digests
	mounted mounted
}

// Register adds the routes.
func (s *Server) Register(to *peer.Server) {
	to.Handle("GET "+listRoute, 0, s.answer(s.list))
	to.Handle("GET "+contentRoute, 0, s.answer(s.content))
}

// request is for a path that the rules allow as it is written.
type request struct {
	*http.Request
	view view
	// asked is the path as the peer wrote it, and path the one on the disk.
	asked, path string
	isMounted   bool
}

// answer takes a function that fails only before it has written anything.
func (s *Server) answer(respond func(http.ResponseWriter, request) error) peer.Handler {
	return func(w http.ResponseWriter, r *http.Request, from identity.Peer) {
		req, err := s.admit(r, from)
		if err == nil {
			err = respond(w, req)
		}
		status := http.StatusConflict
		switch {
		case err == nil:
			return
		case errors.Is(err, errNotShared):
			status = http.StatusForbidden
			if s.Log != nil {
				s.Log(fmt.Sprintf("refused %.200q to %s: %.400q", req.asked, from.Name, err))
			}
		case errors.Is(err, fs.ErrNotExist):
			status = http.StatusNotFound
		}
		http.Error(w, reason(err), status)
	}
}

func (s *Server) admit(r *http.Request, from identity.Peer) (request, error) {
	asked := r.URL.Query().Get("path")
	req := request{Request: r, view: s.Rules.viewOf(from), asked: asked, path: asked}
	if !isClean(asked) || !req.view.allows(asked) {
		return req, errNotShared
	}
	for shown, mount := range s.Mounts {
		if relative, ok := within(asked, shown); ok {
			folder, err := mount(from)
			req.view, req.path, req.isMounted = req.view.moved(shown, folder), path.Join(folder, relative), true
			return req, err
		}
	}
	req.view.denied = append(req.view.denied, s.Private...)
	return req, nil
}

func (s *Server) list(w http.ResponseWriter, r request) (err error) {
	values := r.URL.Query()
	q := Query{Path: r.path, FollowLinks: values.Has("follow")}
	if q.Depth, err = strconv.Atoi(values.Get("depth")); err != nil || q.Depth < 0 || q.Depth > MaxDepth {
		return fmt.Errorf("the depth must be from 0 to %d", MaxDepth)
	}
	var listing Listing
	if r.isMounted {
		listing, err = s.mounted.listing(r.view, q, func() ([]Entry, error) { return s.entries(w, r, q) })
	} else if listing.Entries, err = s.entries(w, r, q); err == nil {
		listing = newListing(listing.Entries)
	}
	if err != nil {
		return err
	}
	if listing.Tag == values.Get("known") {
		listing.Entries = nil
	}
	peer.WriteJSON(w, listing)
	return nil
}

// entries keeps the client from giving up while it reads large files.
func (s *Server) entries(w http.ResponseWriter, r request, q Query) ([]Entry, error) {
	found, err := newDisk(r.view).survey(r.Context(), q)
	if err != nil {
		return nil, err
	}
	heard := time.Now()
	progress := func() error {
		if time.Since(heard) > keepAlive { // JSON may begin with white space.
			_, _ = io.WriteString(w, "\n")
			_ = http.NewResponseController(w).Flush() // A client that is gone ends the context.
			heard = time.Now()
		}
		return r.Context().Err()
	}
	for i, file := range found.files {
		e := &found.entries[i]
		if e.SHA256, e.Size, err = s.digests.of(file, progress); err != nil {
			e.Error = reason(err)
		}
	}
	return found.entries, nil
}

func (s *Server) content(w http.ResponseWriter, r request) error {
	e, err := newDisk(r.view).find(r.path)
	if err != nil {
		return err
	}
	file, err := e.Open()
	if err != nil {
		return err
	}
	defer file.Close()
	w.Header().Set("Content-Type", "application/octet-stream")
	_, _ = io.CopyN(w, file, MaxFileBytes) // The client knows the size and the digest, and so sees any failure.
	return nil
}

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

const (
	maxDigests = 2 * MaxEntries
	// settleTime is longer than any file system's tick, within which a file can change and keep its times.
	settleTime = 3 * time.Second
	digestStep = 4 << 20
)

// digests spares the server from reading files that have not changed.
type digests struct {
	mu    sync.Mutex
	known map[safefs.ID]digest
}

type digest struct {
	size, mtime, ctime int64
	sum                [sha256.Size]byte
}

// of returns a file's digest and size. It calls progress now and then, and stops if that fails.
func (d *digests) of(e safefs.Entry, progress func() error) (sum string, size int64, err error) {
	if e.Size > MaxFileBytes {
		return "", 0, errTooLarge
	}
	now := digest{size: e.Size, mtime: e.Mtime.UnixNano(), ctime: e.Ctime.UnixNano()}
	d.mu.Lock()
	known, ok := d.known[e.ID]
	d.mu.Unlock()
	if now.sum = known.sum; ok && now == known {
		return hex.EncodeToString(known.sum[:]), known.size, nil
	}
	settled := time.Since(e.Ctime) > settleTime
	if size, err = readDigest(e, now.sum[:0], progress); err != nil {
		return "", 0, err
	}
	if settled && size == e.Size && size > 0 { // The files of /proc have no size, and change without a trace.
		d.mu.Lock()
		if d.known == nil || len(d.known) >= maxDigests {
			d.known = map[safefs.ID]digest{}
		}
		d.known[e.ID] = now
		d.mu.Unlock()
	}
	return hex.EncodeToString(now.sum[:]), size, nil
}

// readDigest appends the digest to into.
func readDigest(e safefs.Entry, into []byte, progress func() error) (size int64, err error) {
	file, err := e.Open()
	if err != nil {
		return 0, err
	}
	defer file.Close()
	sum := sha256.New()
	for size <= MaxFileBytes {
		if err := progress(); err != nil {
			return 0, err
		}
		n, err := io.CopyN(sum, file, digestStep)
		if size += n; errors.Is(err, io.EOF) {
			sum.Sum(into)
			return size, nil
		} else if err != nil {
			return 0, err
		}
	}
	return 0, errTooLarge
}

package share

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path"
	"strconv"
	"time"

	"homeostat/agent/internal/fleet/identity"
	"homeostat/agent/internal/fleet/peer"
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

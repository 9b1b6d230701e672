package copying

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"time"

	"homeostat/agent/internal/fleet/share"
	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/plan"
	"homeostat/internal/text/plaintext"
)

// remoteSource is a server's listing.
type remoteSource struct {
	copier
	server  string
	client  *share.Client
	entries []share.Entry
	// byPath gives each one's index.
	byPath map[share.Name]int
}

func newRemoteSource(c copier, server string, client *share.Client, listing share.Listing) remoteSource {
	s := remoteSource{copier: c, server: server, client: client, entries: listing.Entries, byPath: map[share.Name]int{}}
	for i, e := range s.entries {
		s.byPath[e.Path] = i
	}
	return s
}

func unreadable(server, problem string) error {
	return fmt.Errorf("%s cannot read it: %.300s", server, plaintext.Safe(problem))
}

func typeOf(e share.Entry) safefs.Type {
	switch e.Kind {
	case share.Folder:
		return safefs.Folder
	case share.Link:
		return safefs.Link
	}
	return safefs.Plain
}

// original has no owners, since the server's users are not this host's.
func (s remoteSource) original(ctx context.Context, e share.Entry) original {
	o := original{path: path.Join(s.from, string(e.Path)), depth: e.Depth(), target: string(e.Target)}
	o.name, o.Info = path.Base(o.path), safefs.Info{Type: typeOf(e), Mode: e.Mode, UID: plan.Keep, GID: plan.Keep, Size: e.Size}
	if e.Mtime != 0 {
		o.Mtime, o.Ctime = time.Unix(0, e.Mtime), time.Unix(0, e.Ctime)
	}
	o.content = &remoteFile{Entry: e, fetch: func() (io.ReadCloser, error) { return s.client.Open(ctx, s.from, e) }}
	return o
}

func (s remoteSource) walk(ctx context.Context, visit func(original) error) error {
	reach := s.selection.Depth // Entries that lie deeper are in a folder that is not entered.
	for _, e := range s.entries[1:] {
		if err := errors.Join(ctx.Err(), s.client.Lost()); err != nil {
			return err
		}
		if e.Depth() > reach {
			continue
		}
		o := s.original(ctx, e)
		if reach = o.depth; !s.wants(o) {
			continue
		}
		var err error
		if e.Error != "" {
			err = unreadable(s.server, e.Error)
		} else if err = visit(o); err == nil {
			reach = s.selection.Depth
		}
		if !errors.Is(err, fs.SkipDir) {
			s.Fail(o.path, err)
		}
	}
	return s.client.Lost()
}

func (s remoteSource) wants(o original) bool {
	switch {
	case s.selection.Ignores(s.Host, o.path):
		return false
	case o.Type == safefs.Folder:
		return o.depth < s.selection.Depth
	}
	return s.selection.Names(o.path) && (s.Piece == nil || s.Piece(o.path))
}

func (s remoteSource) kind(relative string) (safefs.Type, error) {
	i, listed := s.byPath[share.Name(relative)]
	e := s.entries[i]
	switch {
	case !listed:
		return safefs.Missing, nil
	case e.Error != "": // The walk has told of it, and purge must keep out.
		return safefs.Missing, fs.SkipDir
	}
	return typeOf(e), nil
}

func (s remoteSource) empty(relative string) (bool, error) {
	if relative == "." {
		relative = ""
	}
	folder := s.entries[s.byPath[share.Name(relative)]:]
	reach := s.selection.Depth
	for _, e := range folder[1:] { // A folder's content follows it directly.
		switch depth := e.Depth(); {
		case depth <= folder[0].Depth():
			return true, nil
		case depth > reach:
		case countsForNothing(s.Host, s.selection, path.Join(s.from, string(e.Path))):
			reach = depth
		case e.Kind != share.Folder || depth >= s.selection.Depth:
			return false, nil
		default:
			reach = s.selection.Depth
		}
	}
	return true, nil
}

// remoteFile is plan.RemoteContent.
type remoteFile struct {
	share.Entry
	fetch func() (io.ReadCloser, error)
	// fetched is the content, once it was fetched for a diff.
	fetched plan.Bytes
}

// Open implements plan.Content.
func (f *remoteFile) Open() (io.ReadCloser, error) {
	if f.fetched != nil || f.Size == 0 {
		return f.fetched.Open()
	}
	return f.fetch()
}

// Stat implements plan.RemoteContent.
func (f *remoteFile) Stat() (size int64, mode uint32) { return f.Size, f.Mode }

// Keep implements plan.RemoteContent.
func (f *remoteFile) Keep(content plan.Bytes) { f.fetched = content }

// sameAs asks the server nothing.
func (f *remoteFile) sameAs(ctx context.Context, at safefs.Entry) (bool, error) {
	if f.Size != at.Size {
		return false, nil
	}
	file, err := at.Open()
	if err != nil {
		return false, err
	}
	defer file.Close()
	sum := sha256.New()
	for ctx.Err() == nil {
		if _, err := io.CopyN(sum, file, 16<<20); errors.Is(err, io.EOF) {
			return hex.EncodeToString(sum.Sum(nil)) == f.SHA256, nil
		} else if err != nil {
			return false, err
		}
	}
	return false, ctx.Err()
}

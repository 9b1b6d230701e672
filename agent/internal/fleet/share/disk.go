package share

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"homeostat/agent/internal/host/safefs"
)

var (
	errNotShared = errors.New("it is not shared with this host")
	errLinkKept  = errors.New("it is a link that the server does not follow")
	errTooLarge  = fmt.Errorf("it is over the limit of %d GiB for one file", MaxFileBytes>>30)
)

// disk is the host's files as one peer may see them. A path must be allowed both as it is written
// and as it is once its links are followed.
type disk struct {
	fs                safefs.FS
	written, resolved view
}

func newDisk(v view) disk {
	d := disk{written: v, resolved: view{denied: slices.Clone(v.denied)}}
	for _, root := range v.admitted {
		if e, err := d.fs.Stat(root); err == nil {
			d.resolved.admitted = append(d.resolved.admitted, e.Path)
		}
	}
	for _, root := range v.denied {
		// What is denied stays so behind any link, even one that is not trusted enough to lead to a share.
		if target, err := filepath.EvalSymlinks(root); err == nil {
			d.resolved.denied = append(d.resolved.denied, target)
		}
	}
	return d
}

// find tells nothing of what is not shared, not even whether it exists.
func (d disk) find(file string) (safefs.Entry, error) {
	if !d.written.allows(file) {
		return safefs.Entry{}, errNotShared
	}
	e, err := d.fs.Stat(file)
	switch {
	case err != nil:
		return e, fmt.Errorf("%w: %w", errNotShared, err)
	case !d.resolved.allows(e.Path):
		return e, fmt.Errorf("%w: it leads to %s", errNotShared, e.Path)
	case !e.Exists():
		return e, fs.ErrNotExist
	case e.Type != safefs.Plain && e.Type != safefs.Folder:
		return e, fmt.Errorf("it is a %s, and only files and folders are shared", e.Type)
	}
	return e, nil
}

// survey is a listing that still lacks its digests.
type survey struct {
	disk
	Query
	entries []Entry
	// files are the plain ones, by their index in entries.
	files map[int]safefs.Entry
}

func (d disk) survey(ctx context.Context, q Query) (*survey, error) {
	root, err := d.find(q.Path)
	if err != nil {
		return nil, err
	}
	s := &survey{disk: d, Query: q, files: map[int]safefs.Entry{}}
	return s, s.add(ctx, root, "")
}

func (s *survey) add(ctx context.Context, found safefs.Entry, relative string) error {
	if len(s.entries) == MaxEntries {
		return errTooMany
	}
	var err error
	if found.Type == safefs.Link && s.FollowLinks {
		if target, err := s.find(path.Join(s.Path, relative)); err == nil && target.Type == safefs.Plain {
			found = target
		}
	}
	at := len(s.entries)
	e := Entry{Path: Name(relative), Mode: found.Mode & 0o777, Mtime: found.Mtime.UnixNano(), Ctime: found.Ctime.UnixNano()}
	switch found.Type {
	case safefs.Plain:
		e.Kind, s.files[at] = Plain, found
	case safefs.Folder:
		e.Kind = Folder
	case safefs.Link:
		var target string
		if target, err = found.ReadLink(); s.FollowLinks {
			err = errLinkKept
		}
		e.Kind, e.Target = Link, Name(target)
	default:
		return nil
	}
	s.entries = append(s.entries, e)
	if e.Kind == Folder && e.Depth() < s.Depth {
		if err = s.enter(ctx, found, relative); errors.Is(err, errTooMany) {
			return err
		}
	}
	if err != nil {
		s.entries[at].Error = reason(err)
	}
	return ctx.Err()
}

func (s *survey) enter(ctx context.Context, folder safefs.Entry, relative string) error {
	return folder.Each(func(child safefs.Entry, err error) error {
		below := path.Join(relative, child.Name())
		if err != nil || !child.Exists() || covers(s.resolved.denied, child.Path) || covers(s.written.denied, path.Join(s.Path, below)) {
			return err
		}
		return s.add(ctx, child, below)
	})
}

// reason is an error without the server's paths.
func reason(err error) string {
	if errors.Is(err, errNotShared) {
		return errNotShared.Error()
	}
	if errors.Is(err, safefs.ErrUntrusted) {
		return "it is a hard link, and " + safefs.ErrUntrusted.Error()
	}
	if number, ok := errors.AsType[unix.Errno](err); ok {
		return number.Error()
	}
	return err.Error()
}

package apply

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"

	"golang.org/x/sys/unix"

	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/safefs"
)

// backUp copies a plain file to path, unless that is empty. The copy is not set-ID, so that replacing a
// faulty program takes its privileges away.
func backUp(ctx context.Context, e safefs.Entry, path string) error {
	if path == "" || e.Type != safefs.Plain {
		return nil
	}
	to, err := e.FS.Lstat(path)
	if err == nil {
		err = duplicate(ctx, e, to, e, e.Mode&^0o6000)
	}
	if err != nil {
		return fmt.Errorf("back up %s: %w", e.Path, err)
	}
	return nil
}

// duplicate makes a file with the owners, times and extended attributes of another. A folder that it has to
// make is private, since the original's folder may be all that kept others out.
func duplicate(ctx context.Context, from, to safefs.Entry, content plan.Content, mode uint32) error {
	if to.Path == from.Path {
		return failed("copy", from, errors.New("the copy would be the file itself"))
	}
	like, err := from.OpenFile()
	if err != nil {
		return err
	}
	defer like.Close()
	dir, err := enterToCreate(to, privateFolder)
	if err != nil {
		return err
	}
	defer dir.Close()
	c := plan.Write{
		File: to, Content: content, Access: plan.Access{Mode: mode, UID: from.UID, GID: from.GID},
		Atime: from.Atime, Mtime: from.Mtime,
	}
	d, err := prepare(ctx, dir, c, like)
	if errors.Is(err, errors.ErrUnsupported) { // The copy's file system has no extended attributes.
		d, err = prepare(ctx, dir, c, nil)
	}
	if err != nil {
		return err
	}
	defer d.discard()
	_ = unix.Fremovexattr(int(d.Fd()), "security.capability") // As with set-ID. Mostly there is none.
	return d.replace(to)
}

// removeCopied removes a file that has been copied, unless it has been written to since it was seen.
func removeCopied(e safefs.Entry) error {
	dir, err := e.OpenParent()
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := unwritten(dir, e); err != nil {
		return err
	}
	return failed("remove", e, unix.Unlinkat(dir.FD, e.Name(), 0))
}

func compress(ctx context.Context, e safefs.Entry) error {
	to := e.Gone()
	to.Path += ".gz"
	if there, err := e.FS.Lstat(to.Path); err == nil && there.Exists() {
		return fmt.Errorf("%s is not compressed, because %s exists; move that away", e.Path, to.Path)
	}
	if err := duplicate(ctx, e, to, gzipped{e}, e.Mode&^0o6000); err != nil {
		return err
	}
	err := removeCopied(e)
	if errors.Is(err, safefs.ErrChanged) {
		if stale, lookErr := e.FS.Lstat(to.Path); lookErr == nil {
			err = errors.Join(err, remove(stale))
		}
	}
	return err
}

type gzipped struct{ file safefs.Entry }

func (g gzipped) Open() (io.ReadCloser, error) {
	source, err := g.file.Open()
	if err != nil {
		return nil, err
	}
	reader, writer := io.Pipe()
	go func() {
		defer source.Close()
		packer := gzip.NewWriter(writer)
		packer.ModTime = g.file.Mtime
		_, err := io.Copy(packer, source)
		writer.CloseWithError(errors.Join(err, packer.Close()))
	}()
	return reader, nil
}

package apply

import (
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/plan"
)

// duplicate makes a file with the times and extended attributes of another, but without its capabilities.
// A folder that it has to make is private, since the original's folder may be all that kept others out.
func (a *Applier) duplicate(ctx context.Context, from, to safefs.Entry, content plan.Content, access plan.Access) error {
	file, err := a.duplicateOpen(ctx, from, to, content, access)
	if err != nil {
		return err
	}
	return file.Close()
}

// duplicateOpen is duplicate for a caller that has more to write.
func (a *Applier) duplicateOpen(ctx context.Context, from, to safefs.Entry, content plan.Content, access plan.Access) (*os.File, error) {
	if to.Path == from.Path {
		return nil, failed("copy", from, errors.New("the copy would be the file itself"))
	}
	xattrs, err := from.Xattrs()
	if err = cmp.Or(from.CheckHardLinks(), err); err != nil {
		return nil, err
	}
	delete(xattrs, "security.capability")
	dir, err := a.enterToCreate(ctx, to, privateFolder)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	c := plan.Write{File: to, Content: content, Access: access, Atime: from.Atime, Mtime: from.Mtime, Xattrs: xattrs}
	d, err := a.prepare(ctx, dir, c)
	if errors.Is(err, errors.ErrUnsupported) { // The copy's file system has no extended attributes.
		c.Xattrs = nil
		d, err = a.prepare(ctx, dir, c)
	}
	if err != nil {
		return nil, err
	}
	if err := d.replace(to); err != nil {
		d.discard()
		return nil, err
	}
	return d.File, nil
}

// withoutSetID is the access for a copy that is not meant to be run.
func withoutSetID(e safefs.Entry) plan.Access {
	return plan.Access{Mode: e.Mode &^ 0o6000, UID: e.UID, GID: e.GID}
}

// removeCopied removes an object that has been copied, unless it has been written to since it was seen.
func removeCopied(e safefs.Entry) error {
	dir, err := e.OpenParent()
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := unwritten(dir, e); err != nil {
		return err
	}
	return remove(e)
}

func (a *Applier) compress(ctx context.Context, e safefs.Entry) error {
	to := e.Gone()
	to.Path += ".gz"
	if there, err := e.FS.Lstat(to.Path); err == nil && there.Exists() {
		return fmt.Errorf("%s is not compressed, because %s exists; move that away", e.Path, to.Path)
	}
	if err := a.duplicate(ctx, e, to, gzipped{e}, withoutSetID(e)); err != nil {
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

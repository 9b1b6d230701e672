package apply

import (
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"golang.org/x/sys/unix"

	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/plan"
)

func (a *Applier) write(ctx context.Context, c plan.Write) error {
	if c.File.Type == safefs.Folder {
		return failed("replace", c.File, unix.EISDIR)
	}
	dir, err := a.enterToCreate(ctx, c.File, publicFolder)
	if err != nil {
		return err
	}
	defer dir.Close()
	if c, err = inherit(c); err != nil {
		return err
	}
	d, err := a.prepare(ctx, dir, c)
	if err != nil {
		return err
	}
	defer d.discard()
	if c.File.Type != safefs.Plain && c.Xattrs == nil {
		if err := a.label(ctx, pinned{fd: int(d.Fd())}, c.File.Path, safefs.Plain); err != nil {
			return err
		}
	}
	if err := a.validate(ctx, d, c); err != nil {
		return err
	}
	if err := a.backUp(ctx, c.File, c.Backup); err != nil {
		return err
	}
	if err = d.replace(c.File); !errors.Is(err, unix.EBUSY) {
		return err
	}
	if !c.InPlace {
		return fmt.Errorf("%w: a mount point cannot be replaced atomically, and was left as it is; "+
			"set WriteInPlace = ( true ) in control to overwrite it", err)
	}
	return overwrite(ctx, d, c)
}

// inherit fills in what a new file takes over from the plain file that it replaces.
func inherit(c plan.Write) (_ plan.Write, err error) {
	if c.File.Type != safefs.Plain {
		return c, nil
	}
	if c.Access.UID == plan.Keep {
		c.Access.UID = c.File.UID
	}
	if c.Access.GID == plan.Keep {
		c.Access.GID = c.File.GID
	}
	if err = c.File.CheckHardLinks(); err == nil && c.Xattrs == nil {
		c.Xattrs, err = c.File.Xattrs()
	}
	return c, err
}

// prepare makes the whole new file.
func (a *Applier) prepare(ctx context.Context, dir *safefs.Dir, c plan.Write) (*draft, error) {
	d, err := a.newDraft(dir, c.File.Path)
	if err != nil {
		return nil, err
	}
	var times []unix.Timespec
	if !c.Mtime.IsZero() {
		times = timespecs(c.Atime, c.Mtime)
	}
	if err = d.fill(ctx, c.Content); err == nil {
		if err = d.setAttributes(c.Access, c.Xattrs); err == nil {
			err = d.sync(times)
		}
	}
	if err != nil {
		d.discard()
		return nil, err
	}
	return d, nil
}

// overwrite copies a finished draft into the old file. Once begun, it is not interrupted.
func overwrite(ctx context.Context, d *draft, c plan.Write) error {
	file, err := openToWrite(d.dir, c.File, unix.O_WRONLY)
	if err != nil {
		return err
	}
	defer file.Close()
	size, err := d.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	if err := copyAll(context.WithoutCancel(ctx), file, io.NewSectionReader(d, 0, size)); err != nil {
		return err
	}
	if err := errors.Join(file.Truncate(size), file.Sync()); err != nil {
		return err
	}
	if err := setAccess(plan.SetAccess{File: c.File, To: c.Access}); err != nil || c.Mtime.IsZero() {
		return err
	}
	return touch(plan.Touch{File: c.File, Atime: c.Atime, Mtime: c.Mtime})
}

func openToWrite(dir *safefs.Dir, e safefs.Entry, flags int) (*os.File, error) {
	if e.Type != safefs.Plain {
		return nil, fmt.Errorf("%s is a %s, not a plain file", e.Path, e.Type)
	}
	if err := e.CheckHardLinks(); err != nil {
		return nil, err
	}
	fd, err := dir.Open(e, flags)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), e.Path), nil
}

// refusal is a validator's no, with what it printed.
type refusal struct {
	reason error
	result command.Result
}

func (r *refusal) Error() string { return "the change is refused: " + r.reason.Error() }

// validate shows a finished draft to the validators. It lies beside the file, so relative names in it
// resolve as they will later.
func (a *Applier) validate(ctx context.Context, d *draft, c plan.Write) error {
	if len(c.Validators) == 0 {
		return nil
	}
	candidate, err := d.expose()
	if err != nil {
		return err
	}
	path := filepath.Join(c.File.FS.Root, filepath.Dir(c.File.Path), d.name)
	for _, validator := range c.Validators {
		result, err := a.process(ctx, plan.Run{Command: withCandidate(validator, path)})
		if err != nil {
			return &refusal{fmt.Errorf("%s: %w", validator, err), result}
		}
		if unwritten(d.dir, candidate) != nil {
			return &refusal{fmt.Errorf("%s altered the file, and may only read it", validator), result}
		}
	}
	return nil
}

// expose names the draft, and stops holding it open for writing, which would keep a program from being tried.
func (d *draft) expose() (safefs.Entry, error) {
	if err := d.giveName(); err != nil {
		return safefs.Entry{}, err
	}
	own, err := safefs.Fstat(int(d.Fd()))
	if err != nil {
		return safefs.Entry{}, err
	}
	named, err := d.dir.Lstat(d.name)
	if err != nil {
		return named, err
	}
	if named.ID != own.ID {
		return named, failed("validate", named, safefs.ErrChanged)
	}
	fd, err := d.dir.Open(named, unix.O_RDONLY)
	if err != nil {
		return named, err
	}
	writable := d.File
	d.File = os.NewFile(uintptr(fd), writable.Name())
	return named, writable.Close()
}

func withCandidate(validator command.Spec, path string) command.Spec {
	line := validator.Line.Replace(plan.CandidateMark, path)
	if line.Text == validator.Line.Text {
		validator.Args = []string{path}
		return validator
	}
	// A path that no shell could misread need not count as data, so it may stand inside sh -c '...'.
	if regexp.MustCompile(`^[\w./-]+$`).MatchString(path) {
		line.Data = slices.DeleteFunc(line.Data, func(s command.Span) bool { return line.Text[s.Start:s.End] == path })
	}
	validator.Line = line
	return validator
}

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

package copying

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/host/selection"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
)

// source is the tree that a rule copies from.
type source interface {
	// walk visits what is to be copied, each folder before its content. An error keeps it out of a folder.
	walk(ctx context.Context, visit func(original) error) error
	// kind is Missing only if the source is known to have nothing at the relative path.
	kind(relative string) (safefs.Type, error)
	// empty is true for a folder that holds nothing but empty folders, and what the rule ignores. "." is the root.
	empty(relative string) (bool, error)
}

// original is one object of a source.
type original struct {
	safefs.Info
	path string
	// depth is 0 for the root, and name the last part of the path.
	depth int
	name  string
	// content belongs to a plain file, and target to a link.
	content plan.Content
	target  string
}

// localSource is a folder on this host.
type localSource struct {
	host        *rule.Host
	root        safefs.Entry
	selection   selection.Selection
	followLinks bool
}

func localOriginal(e safefs.Entry) original {
	return original{Info: e.Info, path: e.Path, name: e.Name(), content: e}
}

func (s localSource) walk(ctx context.Context, visit func(original) error) error {
	each := func(found selection.Found) error {
		if found.Type == safefs.Folder && (found.Ignored || found.Depth >= s.selection.Depth && found.Depth < selection.MaxDepth) {
			return fs.SkipDir
		}
		if found.Type != safefs.Folder && !found.Chosen {
			return nil
		}
		o, err := s.describe(found.Entry)
		if err != nil {
			return err
		}
		o.depth, o.name = found.Depth, found.Name()
		return visit(o)
	}
	return s.selection.Walk(ctx, s.host, s.root, selection.Visitor{Visit: each, Pass: each})
}

func (s localSource) describe(e safefs.Entry) (o original, err error) {
	o = localOriginal(e)
	if e.Type != safefs.Link {
		return o, nil
	}
	if !s.followLinks {
		o.target, err = e.ReadLink()
		return o, err
	}
	target, err := s.host.FS.Stat(e.Path)
	if err == nil && target.Type != safefs.Plain {
		err = fmt.Errorf("the link leads to no plain file, which linktype=copy needs; ignore=%s leaves it out", e.Name())
	}
	return localOriginal(target), err
}

func (s localSource) kind(relative string) (safefs.Type, error) {
	e, err := s.find(relative)
	return e.Type, err
}

// find starts from the root each time, so a source that is unmounted meanwhile is an error, and never empty.
func (s localSource) find(relative string) (e safefs.Entry, err error) {
	if e = s.root; relative == "." {
		return e, nil
	}
	for name := range strings.SplitSeq(relative, "/") {
		if e, err = e.Lookup(name); err != nil {
			return safefs.Entry{}, err
		}
	}
	return e, nil
}

func (s localSource) empty(relative string) (bool, error) {
	folder, err := s.find(relative)
	if err != nil {
		return false, err
	}
	var search func(safefs.Entry, error) error
	search = func(e safefs.Entry, err error) error {
		switch {
		case err != nil || countsForNothing(s.host, s.selection, e.Path):
			return err
		case e.Type != safefs.Folder || strings.Count(e.Path[len(s.root.Path):], "/") >= s.selection.Depth:
			return fs.SkipAll
		}
		return e.Each(search)
	}
	if err = folder.Each(search); errors.Is(err, fs.SkipAll) {
		return false, nil
	}
	return err == nil, err
}

// countsForNothing is true for what a source may hold although it has lost its content, as a new file system does.
func countsForNothing(host *rule.Host, s selection.Selection, path string) bool {
	return filepath.Base(path) == "lost+found" || s.Ignores(host, path)
}

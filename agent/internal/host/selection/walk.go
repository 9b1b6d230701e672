package selection

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
)

// Found is an object below the root of a walk. It has an Alias if the root has one.
type Found struct {
	safefs.Entry
	// Relative is the path from the root, and Depth the number of names in it.
	Relative string
	Depth    int
	// Chosen is false for an object that include=, exclude= or a filter rejects, and for one that is Ignored.
	Chosen bool
	// Ignored is true for an object that is ignored, on another file system or the agent's own. Only Visitor.Pass sees it.
	Ignored bool
}

// Visitor is told of the objects in a walk. Each function may be nil. An error from one is submitted as that
// object's failure, and the walk goes on.
type Visitor struct {
	// Visit gets each chosen object, a folder before its content. Any error, such as fs.SkipDir, keeps the walk out of it.
	Visit func(Found) error
	// Pass is Visit for each object that is not chosen.
	Pass func(Found) error
	// Leave gets each folder that was entered, chosen or not, after its content, as it was before.
	Leave func(Found) error
}

// Walk visits what lies below root, which itself is left to the caller. It follows no link, takes constant
// memory, and returns an error only if root cannot be listed, the ignore section cannot be read, or ctx ends.
func (s Selection) Walk(ctx context.Context, host *rule.Host, root safefs.Entry, v Visitor) error {
	if root.Type != safefs.Folder || s.Depth < 1 {
		return nil
	}
	ignored, err := host.Policy.Ignored()
	if err != nil {
		return err
	}
	s.Ignore = append(s.Ignore[:len(s.Ignore):len(s.Ignore)], ignored...)
	w := walker{Selection: s, Visitor: v, host: host, alias: root.Alias, device: root.Device, prefix: len(strings.TrimSuffix(root.Path, "/")) + 1}
	return w.list(ctx, root, 1)
}

type walker struct {
	Selection
	Visitor
	host   *rule.Host
	alias  string
	device uint64
	prefix int
}

func (w *walker) list(ctx context.Context, folder safefs.Entry, depth int) error {
	return folder.Each(func(child safefs.Entry, err error) error {
		if err == nil {
			err = w.object(ctx, child, depth)
		}
		if err != nil && !errors.Is(err, fs.SkipDir) && ctx.Err() == nil {
			w.host.Submit(plan.Step{Object: child.Path, Err: err})
		}
		return ctx.Err()
	})
}

func (w *walker) object(ctx context.Context, e safefs.Entry, depth int) error {
	if w.host.Piece != nil && e.Type != safefs.Folder && !w.host.Piece(e.Path) {
		return nil
	}
	found := Found{Entry: e, Relative: e.Path[w.prefix:], Depth: depth}
	if w.alias != "" {
		found.Alias = path.Join(w.alias, found.Relative)
	}
	found.Ignored = Spares(w.Ignore, found.Entry) || w.OneDevice && e.Device != w.device || w.isAgents(w.host, e)
	found.Chosen = !found.Ignored && w.chooses(ctx, w.host, found.Entry)
	visit := w.Pass
	if found.Chosen {
		visit = w.Visit
	}
	if visit != nil {
		if err := visit(found); err != nil {
			return err
		}
	}
	switch {
	case e.Type != safefs.Folder || found.Ignored:
		return nil
	case depth >= MaxDepth:
		return fmt.Errorf("folders are nested more than %d deep, and this one is not entered", MaxDepth)
	case depth >= w.Depth:
		return nil
	}
	if err := w.list(ctx, e, depth+1); errors.Is(err, fs.ErrNotExist) {
		return nil // Trees in use lose folders all the time.
	} else if err != nil || w.Leave == nil {
		return err
	}
	return w.Leave(found)
}

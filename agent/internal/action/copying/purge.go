package copying

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"homeostat/agent/internal/action/placing"
	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/host/selection"
)

// purger deletes from a copy what the rule would have copied, had the source held it.
type purger struct {
	copier
	source  source
	sweeper *placing.Sweeper
	// trusted says, for a folder of the source, whether what it lacks may be deleted.
	trusted map[string]bool
}

func (c copier) purgeTree(ctx context.Context, from source, root safefs.Entry) error {
	p := purger{copier: c, source: from, sweeper: placing.NewSweeper(c.Placer), trusted: map[string]bool{}}
	return c.selection.Walk(ctx, c.Host, root, selection.Visitor{Visit: p.visit, Pass: p.visit, Leave: p.leave})
}

func (p purger) spares(found selection.Found) bool {
	unexcluded := selection.Selection{Exclude: p.selection.Exclude}
	// A pattern with slashes may name the object by its path in the source.
	inSource := filepath.Join(p.from, found.Relative)
	return found.Ignored || p.selection.Ignores(p.Host, inSource) || !unexcluded.Names(inSource) ||
		selection.Spares(p.selection.Exclude, found.Entry) || placing.IsKept(found.Path) || found.Type == safefs.Plain && !p.sizes.Holds(found.Size)
}

func (p purger) visit(found selection.Found) error {
	if p.spares(found) {
		return fs.SkipDir
	}
	kind, err := p.source.kind(found.Relative)
	switch {
	case err != nil || kind == safefs.Folder:
		return err
	case kind != safefs.Missing:
		return fs.SkipDir
	case found.Type == safefs.Folder && found.Device != found.Parent.Device && found.Depth < p.selection.Depth:
		return fmt.Errorf("it is another file system, which the source lacks, so it is not purged; add ignore=%s, or unmount it", found.Name())
	case found.Type != safefs.Folder && found.Chosen && p.trusts(filepath.Dir(found.Relative)):
		p.sweeper.Remove(found.Entry)
	}
	return nil
}

func (p purger) leave(found selection.Found) error {
	kind, err := p.source.kind(found.Relative)
	if err != nil {
		return err
	}
	unwanted := kind == safefs.Missing && (found.Chosen || p.sweeper.Swept(found.Entry))
	return p.sweeper.Leave(found.Entry, unwanted && p.trusts(filepath.Dir(found.Relative)))
}

// trusts is false if a folder of the source, or the nearest one above it that exists, is empty. That is how a
// mount point looks with nothing mounted. It fails the rule, once for each such folder.
func (p purger) trusts(relative string) bool {
	trusted, known := p.trusted[relative]
	if known || p.purgeEmpty {
		return trusted || p.purgeEmpty
	}
	kind, err := safefs.Folder, error(nil)
	if relative != "." {
		kind, err = p.source.kind(relative)
	}
	empty := false
	if err == nil && kind == safefs.Missing {
		empty = !p.trusts(filepath.Dir(relative))
	} else if err == nil {
		if empty, err = p.source.empty(relative); empty {
			err = fmt.Errorf("its source %s holds no file, as when nothing is mounted there, so it is not purged; if that is meant, use purge=force",
				filepath.Join(p.from, relative))
		}
	}
	if !errors.Is(err, fs.SkipDir) {
		p.Fail(filepath.Join(p.to, relative), err)
	}
	p.trusted[relative] = err == nil && !empty
	return p.trusted[relative]
}

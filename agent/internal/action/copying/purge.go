package copying

import (
	"context"
	"io/fs"
	"path/filepath"

	"homeostat/agent/internal/action/placing"
	"homeostat/agent/internal/safefs"
	"homeostat/agent/internal/selection"
)

// purgeTree deletes from the copy what the rule would have copied, had the source held it.
func (c copier) purgeTree(ctx context.Context, from source, root safefs.Entry) error {
	sweeper := placing.NewSweeper(c.Placer)
	unexcluded := selection.Selection{Exclude: c.selection.Exclude}
	spared := func(found selection.Found) bool {
		// A pattern with slashes may name the object by its path in the source.
		inSource := filepath.Join(c.from, found.Relative)
		return found.Ignored || c.selection.Ignores(c.Host, inSource) ||
			!unexcluded.Names(found.Path) || !unexcluded.Names(inSource) ||
			placing.IsKept(found.Path)
	}
	visit := func(found selection.Found) error {
		if spared(found) {
			return fs.SkipDir
		}
		kind, err := from.kind(found.Relative)
		switch {
		case err != nil:
			return err
		case kind != safefs.Missing && kind != safefs.Folder:
			return fs.SkipDir
		case kind == safefs.Missing && found.Type != safefs.Folder && found.Chosen:
			sweeper.Remove(found.Entry)
		}
		return nil
	}
	leave := func(found selection.Found) error {
		kind, err := from.kind(found.Relative)
		if err != nil {
			return err
		}
		return sweeper.Leave(found.Entry, kind == safefs.Missing && (found.Chosen || sweeper.Swept(found.Entry)))
	}
	return c.selection.Walk(ctx, c.Host, root, selection.Visitor{Visit: visit, Pass: visit, Leave: leave})
}

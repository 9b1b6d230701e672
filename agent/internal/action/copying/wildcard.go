package copying

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"homeostat/agent/internal/action/placing"
	"homeostat/agent/internal/host/selection"
	"homeostat/agent/internal/rule"
)

// hasWildcard is false if the only wildcards came from the host.
func hasWildcard(v rule.Value) bool {
	from := 0
	for _, data := range v.Data {
		if selection.HasWildcard(v.Text[from:max(from, data.Start)]) {
			return true
		}
		from = data.End
	}
	return selection.HasWildcard(v.Text[from:])
}

// Plan implements rule.Action. Each match of a wildcard is copied into the destination, under its own name.
func (a action) Plan(ctx context.Context, host *rule.Host) (rule.Branch, error) {
	a.compared = newCompared(host, a.from, a.to)
	defer a.compared.store()
	if a.servers != nil {
		return rule.ByChange, a.fromServers(ctx, host)
	}
	if !a.wild {
		return rule.ByChange, a.one(ctx, host)
	}
	paths, err := selection.Glob(host.FS, a.from)
	if err == nil && (len(paths) == 0 || paths[0] == a.from) {
		return rule.ByChange, a.one(ctx, host)
	}
	if a.purge {
		return rule.ByChange, errors.New("purge cannot go with wildcards in the source; name the folder, and choose with include=")
	}
	placer, taken := placing.Placer{Host: host}, map[string]string{}
	for _, path := range paths {
		if ctx.Err() != nil {
			return rule.ByChange, ctx.Err()
		}
		match := a
		match.from, match.to, match.into = path, filepath.Join(a.to, filepath.Base(path)), false
		if first, ok := taken[match.to]; ok {
			placer.Fail(path, fmt.Errorf("%s is already the copy of %s; give each a rule of its own", match.to, first))
			continue
		}
		taken[match.to] = path
		if e, err := host.FS.Lstat(path); err != nil || !placing.Selects(host, selection.Selection{Ignore: a.selection.Ignore, Exclude: a.selection.Exclude}, e) {
			placer.Fail(path, err)
			continue
		}
		placer.Fail(path, match.one(ctx, host))
	}
	return rule.ByChange, err
}

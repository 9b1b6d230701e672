package links

import (
	"homeostat/agent/internal/action/placing"
	"homeostat/agent/internal/analysis/claim"
	"homeostat/agent/internal/host/safefs"
)

// Claims implements claim.Claimer.
func (a action) Claims(func(string) bool) []claim.Claim {
	target := placing.Absolute(a.path, a.target)
	if a.warnOnly || a.selection.Filtered() || a.copied.Include != nil || a.noFile == "kill" || !a.children && !a.selection.Names(target) {
		return nil
	}
	files := claim.At(a.path, safefs.Link)
	if a.kind == "hard" {
		files = claim.At(a.path, safefs.Plain)
	}
	if a.children {
		files = claim.Files{Path: a.path, Below: a.selection, Some: true, Types: files.Types}
	}
	return []claim.Claim{{Kind: claim.Content, Does: "links %s to " + claim.Quote(target), Files: files, Value: "link " + target, Yields: true}}
}

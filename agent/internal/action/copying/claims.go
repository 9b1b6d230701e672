package copying

import (
	"homeostat/agent/internal/action/placing"
	"homeostat/agent/internal/analysis/claim"
	"homeostat/agent/internal/host/safefs"
)

// Claims implements claim.Claimer.
func (a action) Claims(isFolder func(string) bool) []claim.Claim {
	if a.warnOnly || a.selection.Filtered() || a.sizes != placing.AnySize {
		return nil
	}
	files := claim.At(a.destinationOfFile(), safefs.Plain)
	tree := a.selection.Depth > 1 || a.purge || a.selection.Include != nil || a.servers == nil && isFolder(a.from)
	if tree {
		files = claim.Files{Path: a.to, Below: a.selection, Some: true, Types: files.Types}
	}
	claims := []claim.Claim{
		{Kind: claim.Content, Does: "copies " + claim.Quote(a.from) + " to %s", Files: files, Value: "copy " + a.from,
			Yields: a.comparison == "ctime" || a.comparison == "mtime", Unless: a.failover},
		{Kind: claim.Access, Files: files, Wanted: a.access, Unless: a.failover},
	}
	if tree && a.checkRoot {
		claims = append(claims, claim.Claim{Kind: claim.Access, Files: claim.At(a.to, safefs.Folder), Wanted: a.access, Unless: a.failover})
	}
	if a.purge {
		claims = append(claims, claim.Claim{
			Kind: claim.Purge, Does: "purges %s", Value: "copy " + a.from,
			Files: claim.Files{Path: a.to, Below: a.selection}, Unless: a.failover,
		})
	}
	return claims
}

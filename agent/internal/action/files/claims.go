package files

import (
	"homeostat/agent/internal/analysis/claim"
	"homeostat/agent/internal/host/safefs"
)

// Claims implements claim.Claimer.
func (a *action) Claims(func(string) bool) []claim.Claim {
	if a.verb != fix && a.verb != create && a.verb != touch || a.selection.Filtered() {
		return nil
	}
	var claims []claim.Claim
	if a.wanted.Asks() {
		files := claim.Files{Path: a.path, Self: a.selection.Names(a.path), Below: a.selection}
		if a.only != safefs.Missing {
			files.Types = []safefs.Type{a.only}
		}
		claims = append(claims, claim.Claim{Kind: claim.Access, Files: files, Wanted: a.wanted})
	}
	if a.verb != fix {
		kind := safefs.Plain
		if a.folder {
			kind = safefs.Folder
		}
		claims = append(claims, claim.Claim{Kind: claim.Creation, Does: "creates %s", Files: claim.At(a.path, kind)})
	}
	return claims
}

package directories

import (
	"homeostat/agent/internal/analysis/claim"
	"homeostat/agent/internal/host/safefs"
)

// Claims implements claim.Claimer.
func (a *action) Claims(func(string) bool) []claim.Claim {
	folder := claim.At(a.path, safefs.Folder)
	return []claim.Claim{
		{Kind: claim.Creation, Does: "makes the folder %s", Files: folder},
		{Kind: claim.Access, Files: folder, Wanted: a.wanted},
	}
}

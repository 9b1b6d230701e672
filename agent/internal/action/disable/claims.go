package disable

import (
	"homeostat/agent/internal/action/placing"
	"homeostat/agent/internal/analysis/claim"
	"homeostat/agent/internal/host/safefs"
)

// Claims implements claim.Claimer.
func (a action) Claims(func(string) bool) []claim.Claim {
	if a.warnOnly || a.rotate || a.sizes != placing.AnySize {
		return nil
	}
	files := claim.At(a.path, safefs.Plain, safefs.Link)
	if a.only != safefs.Missing {
		files = claim.At(a.path, a.only)
	} else if a.destination != "" {
		files = claim.At(a.path)
	}
	return []claim.Claim{{Kind: claim.Removal, Does: "disables %s", Files: files}}
}

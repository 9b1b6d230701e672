package tidy

import (
	"homeostat/agent/internal/action/placing"
	"homeostat/agent/internal/analysis/claim"
	"homeostat/agent/internal/host/safefs"
)

// Claims implements claim.Claimer.
func (a action) Claims(func(string) bool) []claim.Claim {
	if a.selection.Filtered() || a.sizes != placing.AnySize {
		return nil
	}
	c := claim.Claim{Kind: claim.Removal, Does: "deletes %s", Yields: a.age > 0}
	c.Files = claim.Files{Path: a.path, Below: a.selection, Types: []safefs.Type{safefs.Plain, safefs.Link}}
	if a.compress {
		c.Does, c.Files.Types = "compresses %s", []safefs.Type{safefs.Plain}
		c.Files.Below.Exclude = append([]string{"*.gz"}, a.selection.Exclude...)
	}
	if c.Yields {
		c.Does += " when it is old"
	}
	if a.subfolders {
		c.Files.Types = append(c.Files.Types, safefs.Folder)
	}
	if !a.root {
		return []claim.Claim{c}
	}
	return []claim.Claim{c, {Kind: claim.Removal, Does: "deletes %s once it is empty", Files: claim.At(a.path, safefs.Folder), Yields: c.Yields}}
}

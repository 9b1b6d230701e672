package records

import (
	"slices"

	"homeostat/agent/internal/action/records/recordfile"
	"homeostat/agent/internal/analysis/claim"
	"homeostat/agent/internal/host/safefs"
)

// Claims implements claim.Claimer.
func (a *action) Claims(func(string) bool) []claim.Claim {
	if a.warnOnly {
		return nil
	}
	file := claim.At(a.path, safefs.Plain)
	var claims []claim.Claim
	edits := false
	for _, c := range a.claims {
		edits = edits || c.Verb != recordfile.Protect
		claims = append(claims, claim.Claim{
			Kind: claim.Record, Object: a.path + " " + c.Bucket(), Value: c.String(), Record: c,
			Does: "has " + claim.Quote(c.String()) + " for %s", Files: file,
		})
		if c.Verb == recordfile.Assert {
			claims = append(claims, claim.Claim{Kind: claim.RecordLine, Value: c.Text, Does: "has " + claim.Quote(c.String()) + " for %s", Files: file})
		}
	}
	if edits {
		claims = append(claims, claim.Claim{Kind: claim.Edit, Does: "edits %s", Files: file}, claim.Claim{
			Kind: claim.RecordRemoval, Does: "changes or retracts %s", Files: file,
			Removes: func(line string) bool { return a.format.Displaces(line, a.claims) },
		})
	}
	if edits && a.create {
		claims = append(claims, claim.Claim{Kind: claim.Creation, Does: "creates %s", Files: file})
	} else if slices.ContainsFunc(a.claims, func(c recordfile.Claim) bool { return c.Verb != recordfile.Retract }) {
		claims = append(claims, claim.Claim{Kind: claim.Creation, Does: "keeps records in %s", Files: file})
	}
	return claims
}

package packages

import "homeostat/agent/internal/analysis/claim"

// Claims implements claim.Claimer.
func (a action) Claims(func(string) bool) []claim.Claim {
	setting := func(object, value, does string) claim.Claim {
		return claim.Claim{Kind: claim.Setting, Object: object, Value: value, Does: does}
	}
	whole, exact := "the package "+a.name, a.version != "" && a.relation == "eq"
	var claims []claim.Claim
	switch {
	case a.verb == "install":
		claims = append(claims, setting(whole, "installed", "installs %s"))
	case a.verb == "remove" && a.version == "":
		claims = append(claims, setting(whole, "removed", "removes %s"))
	}
	if exact && a.verb != "" {
		one := "version " + a.version + " of " + whole
		if a.verb == "remove" {
			return append(claims, setting(one, "removed", "removes %s"))
		}
		upstream := parseVersion(a.version).upstream // A version without an epoch or a release stands for any.
		claims = append(claims, setting(one, "installed", "installs %s"),
			setting("the version of "+a.name, upstream, "sets %s to "+claim.Quote(a.version)))
	}
	return claims
}

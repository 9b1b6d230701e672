package services

import (
	"strings"

	"homeostat/agent/internal/analysis/claim"
)

// Claims implements claim.Claimer.
func (a action) Claims(isFolder func(string) bool) []claim.Claim {
	unit := "the unit " + strings.TrimSuffix(a.unit, ".service")
	var claims []claim.Claim
	for _, verb := range a.verbs {
		c := claim.Claim{Kind: claim.Setting, Object: unit, Value: strings.TrimPrefix(verb, "re"), Does: verb + "s %s"}
		if verb == "enable" || verb == "disable" {
			c.Object += " at boot"
		}
		if verb != "reload" {
			claims = append(claims, c)
		}
	}
	for _, needed := range a.packages {
		if claimer, ok := needed.(claim.Claimer); ok {
			claims = append(claims, claimer.Claims(isFolder)...)
		}
	}
	return claims
}

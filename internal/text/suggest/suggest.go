// Package suggest finds the name that a user probably meant.
package suggest

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the candidate that is fewest edits from name, ignoring letter case, or "" if
// there are no candidates. Of equals, the first wins.
func Nearest(name string, candidates []string) string {
	nearest, least := "", 0
	for _, candidate := range candidates {
		if edits := Distance(name, candidate); nearest == "" || edits < least {
			nearest, least = candidate, edits
		}
	}
	return nearest
}

// Perhaps returns a question to end a message with, or "" if the nearest candidate is far: more than a
// third of name's letters, and more than one, would have to change.
func Perhaps(name string, candidates []string) string {
	nearest := Nearest(name, candidates)
	if nearest == "" || Distance(name, nearest) > max(1, len(name)/3) {
		return ""
	}
	return "; did you mean " + nearest + "?"
}

// Distance counts the characters to add, drop or change between two names, ignoring letter case.
func Distance(a, b string) int {
	return levenshtein.ComputeDistance(strings.ToLower(a), strings.ToLower(b))
}

package engine

import (
	"path/filepath"
	"slices"

	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/host/selection"
)

// edits implements rule.Host's Edited.
func (r *policyRun) edits(path string) bool {
	if r.edited == nil {
		r.edited = []string{}
		for _, pattern := range r.scope.Edited() {
			paths, _ := selection.Glob(r.Applier.FS, filepath.Clean(pattern)) // The editing rule reports its own trouble.
			for _, found := range paths {
				if e, err := r.Applier.FS.Stat(found); err == nil {
					r.edited = append(r.edited, e.Path)
				}
			}
		}
	}
	return slices.ContainsFunc(r.edited, func(edited string) bool { return safefs.Within(path, edited) })
}

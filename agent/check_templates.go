package agent

import (
	"slices"

	"homeostat/agent/internal/action/editfiles"
	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/host/selection"
	"homeostat/agent/internal/lang/policy"
	"homeostat/agent/internal/rule"
)

// maxTemplateBytes is the most of one file that checking reads.
const maxTemplateBytes = 4 << 20

// checkTemplates reads the files that ExpandVariables would work on, and the sources of their copies, as far as
// this host has them and this user may.
func checkTemplates(src *policy.Source, env policy.Env) (warnings []rule.Problem) {
	outline := policy.OutlineOf(src, env)
	read := func(path string) (texts []string) {
		paths := []string{path}
		for _, entry := range outline.Entries {
			if copier, ok := entry.Action.(rule.Copier); ok {
				if source, ok := copier.Source(path); ok {
					paths = append(paths, source)
				}
			}
		}
		for _, pattern := range paths {
			matches, _ := selection.Glob(safefs.FS{}, pattern)
			for _, match := range matches {
				file, _ := safefs.FS{}.Stat(match)
				if data, err := file.Read(maxTemplateBytes); err == nil {
					texts = append(texts, string(data))
				}
			}
		}
		return texts
	}
	for _, entry := range outline.Entries {
		for _, warning := range editfiles.CheckTemplates(entry.Action, outline.Scope, read) {
			if !slices.Contains(warnings, warning) {
				warnings = append(warnings, warning)
			}
		}
	}
	return warnings
}

package records

import (
	"path/filepath"

	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/plan"
)

// resultingContent is what a reader of a file's path would find there after a change.
type resultingContent struct {
	file    safefs.Entry
	content func() (string, error)
}

// resultsOf is nil for a change that leaves all content where it is.
func resultsOf(change plan.Change) []resultingContent {
	nothing := func() (string, error) { return "", nil }
	switch c := change.(type) {
	case plan.Write:
		return []resultingContent{{c.File, func() (string, error) { return text(c.Content) }}}
	case plan.Remove:
		return []resultingContent{{c.File, nothing}}
	case plan.SetAside:
		return []resultingContent{{c.File, nothing}}
	case plan.Truncate:
		return []resultingContent{{c.File, nothing}}
	case plan.Compress:
		return []resultingContent{{c.File, nothing}}
	case plan.HardLink:
		return []resultingContent{{c.File, contentAt(c.File.FS, c.Target.Path)}}
	case plan.Symlink:
		target := c.Target
		if !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(c.File.Path), target)
		}
		return []resultingContent{{c.File, contentAt(c.File.FS, target)}}
	case plan.Swap:
		var fates []resultingContent
		for _, step := range c.Steps {
			for _, part := range step.Changes {
				fates = append(fates, resultsOf(part)...)
			}
		}
		return fates
	case plan.Rename:
		fates := []resultingContent{{c.File, nothing}}
		if replaced, err := c.File.FS.Lstat(c.To); err == nil {
			fates = append(fates, resultingContent{replaced, contentAt(c.File.FS, c.File.Path)})
		}
		return fates
	}
	return nil
}

func contentAt(files safefs.FS, path string) func() (string, error) {
	return func() (string, error) {
		entry, err := files.Stat(path)
		if err != nil {
			return "", err
		}
		return contentOf(entry)
	}
}

package records

import (
	"path/filepath"

	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/plan"
)

// fate is what a reader of a file's path would find there after a change.
type fate struct {
	file    safefs.Entry
	content func() (string, error)
}

// fatesOf is nil for a change that leaves all content where it is.
func fatesOf(change plan.Change) []fate {
	nothing := func() (string, error) { return "", nil }
	switch c := change.(type) {
	case plan.Write:
		return []fate{{c.File, func() (string, error) { return text(c.Content) }}}
	case plan.Remove:
		return []fate{{c.File, nothing}}
	case plan.SetAside:
		return []fate{{c.File, nothing}}
	case plan.Truncate:
		return []fate{{c.File, nothing}}
	case plan.Compress:
		return []fate{{c.File, nothing}}
	case plan.HardLink:
		return []fate{{c.File, contentAt(c.File.FS, c.Target.Path)}}
	case plan.Symlink:
		target := c.Target
		if !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(c.File.Path), target)
		}
		return []fate{{c.File, contentAt(c.File.FS, target)}}
	case plan.Swap:
		var fates []fate
		for _, step := range c.Steps {
			for _, part := range step.Changes {
				fates = append(fates, fatesOf(part)...)
			}
		}
		return fates
	case plan.Rename:
		fates := []fate{{c.File, nothing}}
		if replaced, err := c.File.FS.Lstat(c.To); err == nil {
			fates = append(fates, fate{replaced, contentAt(c.File.FS, c.File.Path)})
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

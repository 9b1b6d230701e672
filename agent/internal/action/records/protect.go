package records

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
)

// Admit refuses changes that would write over a protected record or take its file away, whichever
// rule planned them.
func Admit(changes []plan.Change, policies ...rule.Policy) error {
	if !slices.ContainsFunc(changes, func(c plan.Change) bool { return resultsOf(c) != nil }) {
		return nil
	}
	for _, policy := range policies {
		for _, protecting := range policy.Protecting() {
			var last *resultingContent // A file may be removed to make way for another.
			for _, change := range changes {
				for _, f := range resultsOf(change) {
					if standsFor(f.file, protecting.Subject.Text) {
						last = &f
					}
				}
			}
			if last == nil {
				continue
			}
			if err := admit(policy, protecting, *last); err != nil {
				return fmt.Errorf("the change is refused: %w", err)
			}
		}
	}
	return nil
}

// standsFor is true if path names the entry, is a link that leads to it, or lies below it.
func standsFor(entry safefs.Entry, path string) bool {
	target, err := entry.FS.Stat(path)
	if err == nil && (target.Path == entry.Path || entry.Type == safefs.Folder && strings.HasPrefix(target.Path, entry.Path+"/")) {
		return true
	}
	link, err := entry.FS.Lstat(path)
	return err == nil && link.Path == entry.Path
}

func admit(policy rule.Policy, protecting rule.Rule, f resultingContent) error {
	where := fmt.Sprintf("%s:%d", protecting.Place.File, protecting.Place.Line)
	protecting.Options = slices.DeleteFunc(slices.Clone(protecting.Options), func(o rule.Option) bool {
		return !slices.Contains([]string{"protect", "format", "assert", "others"}, o.Name)
	})
	reader := rule.NewReader(protecting, policy)
	a, _ := compile(reader).(*action)
	for _, problem := range reader.Finish() {
		// The rule's assertions only widen what it lets in, so a mistake in one leaves the protection standing.
		inAssertion := slices.ContainsFunc(reader.All("assert"), func(v rule.Value) bool { return v.Place == problem.Place })
		if !problem.Warning && !inAssertion {
			return fmt.Errorf("the protection at %s cannot be read: %s", where, problem.Problem)
		}
	}
	current, err := f.file.FS.Stat(a.path)
	if err != nil {
		return err
	}
	before, err := contentOf(current)
	if err != nil {
		return err
	}
	after, err := f.content()
	if err != nil {
		return err
	}
	if claim, broken := a.format.Breaks(before, after, a.protections()); broken {
		return fmt.Errorf("it goes against %s at %s", claim, where)
	}
	return nil
}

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

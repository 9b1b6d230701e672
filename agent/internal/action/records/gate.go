package records

import (
	"fmt"
	"slices"

	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/safefs"
)

// Admit refuses changes that would write over a protected record, whichever rule planned them.
func Admit(changes []plan.Change, policies ...rule.Policy) error {
	for _, change := range changes {
		write, ok := change.(plan.Write)
		if !ok || write.Restores {
			continue
		}
		for _, policy := range policies {
			for _, protecting := range policy.Protecting() {
				if !standsFor(write.File, protecting.Subject.Text) {
					continue
				}
				if err := admit(policy, protecting, write); err != nil {
					return fmt.Errorf("the change is refused: %w", err)
				}
			}
		}
	}
	return nil
}

// standsFor is true if path names the entry, or is a link that leads to it.
func standsFor(entry safefs.Entry, path string) bool {
	target, err := entry.FS.Stat(path)
	if err == nil && target.Path == entry.Path {
		return true
	}
	link, err := entry.FS.Lstat(path)
	return err == nil && link.Path == entry.Path
}

func admit(policy rule.Policy, protecting rule.Rule, write plan.Write) error {
	where := fmt.Sprintf("%s:%d", protecting.Place.File, protecting.Place.Line)
	protecting.Options = slices.DeleteFunc(slices.Clone(protecting.Options), func(o rule.Option) bool {
		return o.Name != "protect" && o.Name != "format"
	})
	reader := rule.NewReader(protecting, policy)
	a, _ := Compile(reader).(*action)
	for _, problem := range reader.Finish() {
		if !problem.Warning {
			return fmt.Errorf("the protection at %s cannot be read: %s", where, problem.Problem)
		}
	}
	current, err := write.File.FS.Stat(a.path)
	if err != nil {
		return err
	}
	before, err := contentOf(current)
	if err != nil {
		return err
	}
	after, err := text(write.Content)
	if err != nil {
		return err
	}
	if claim, broken := a.format.Breaks(before, after, a.claims); broken {
		return fmt.Errorf("it goes against %s at %s", claim, where)
	}
	return nil
}

package conflict

import (
	"fmt"
	"slices"
	"strconv"

	"homeostat/agent/internal/analysis/claim"
	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/runlog/page"
)

// conflictingKinds returns the kinds of claim that one of this kind can fight.
func conflictingKinds(kind claim.Kind) []claim.Kind {
	switch kind {
	case claim.Content:
		return []claim.Kind{claim.Content, claim.Removal, claim.Purge, claim.Edit}
	case claim.Removal:
		return []claim.Kind{claim.Content, claim.Creation}
	case claim.Creation:
		return []claim.Kind{claim.Removal}
	case claim.Purge, claim.Edit:
		return []claim.Kind{claim.Content}
	case claim.Line:
		return []claim.Kind{claim.LineRemoval, claim.RecordRemoval}
	case claim.LineRemoval:
		return []claim.Kind{claim.Line, claim.RecordLine}
	case claim.RecordLine:
		return []claim.Kind{claim.LineRemoval}
	case claim.RecordRemoval:
		return []claim.Kind{claim.Line}
	default:
		return []claim.Kind{kind}
	}
}

// clash says what each of two rules does, if no host can please both.
func (s *search) clash(a, b *ruleClaim) (aDoes, bDoes string, ok bool) {
	if a.Kind > b.Kind {
		bDoes, aDoes, ok = s.clash(b, a)
		return aDoes, bDoes, ok
	}
	if a.Kind >= claim.Line { // This may take a regular expression.
		s.solver.Steps -= stepsOfComparison
	}
	if !conflicts(a, b) {
		return "", "", false
	}
	if a.Kind == claim.Setting {
		return a.does(a.Object), b.does(a.Object), true
	}
	if a.Kind == claim.Record {
		return a.does(a.Files.Path), b.does(b.Files.Path), true
	}
	s.solver.Steps -= stepsOfComparison
	these, those := a.Files, b.Files
	if b.Kind == claim.Content { // A copy and a link fight for the name itself.
		these.Types, those.Types = nil, nil
	}
	for _, object := range s.common(these, those) {
		switch a.Kind {
		case claim.Access:
			if aDoes, bDoes, ok = s.accessClash(a, b, object); ok {
				return aDoes, bDoes, true
			}
		case claim.Line:
			line := "the line " + strconv.Quote(page.Clip(a.Value, 80))
			return a.does(line + " to " + object.path), b.does(line + " in " + object.path), true
		case claim.LineRemoval:
			return a.does("the line " + strconv.Quote(page.Clip(b.Value, 80)) + " in " + object.path), b.does(object.path), true
		default:
			return a.does(object.path), b.does(object.path), true
		}
	}
	return "", "", false
}

// conflicts is true if two claims, in the order of their kinds, would fight over an object that they shared.
func conflicts(a, b *ruleClaim) bool {
	switch {
	case a.Kind == claim.Line:
		return (!b.Yields || a.order < b.order) && b.Removes(a.Value)
	case b.Kind == claim.RecordLine:
		return a.Removes(b.Value)
	case a.Kind == claim.Record:
		return a.Record.Contradicts(b.Record)
	case a.Kind == claim.Access:
		return a.entry != b.entry && (a.Wanted.Clash(b.Wanted, false) != "" || a.Wanted.Clash(b.Wanted, true) != "")
	case a.Kind == b.Kind:
		return a.Value != b.Value
	case a.Kind == claim.Creation: // To create a file, and to tidy it once it has lain unused, is no conflict.
		return !b.Yields
	case b.Kind == claim.Edit:
		return !a.Yields
	case b.Kind == claim.Purge:
		return a.entry != b.entry && (a.Value != b.Value || a.Files.Path != b.Files.Path)
	}
	return true
}

func (s *search) accessClash(a, b *ruleClaim, object sample) (aDoes, bDoes string, ok bool) {
	folder := slices.Equal(object.types, []safefs.Type{safefs.Folder}) || object.types == nil && s.isFolder(object.path)
	option := a.Wanted.Clash(b.Wanted, folder)
	gives := func(k *ruleClaim) string {
		var text string
		for _, o := range k.entry.Rule.Options {
			if o.Name == option {
				text = o.Value.Text
			}
		}
		return fmt.Sprintf("gives %s the %s %s", object.path, option, text)
	}
	return gives(a), gives(b), option != ""
}

func (k *ruleClaim) does(object string) string { return fmt.Sprintf(k.Does, object) }

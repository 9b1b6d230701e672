package policy

import (
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"homeostat/agent/internal/lang/parse"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/sections"
)

// inclusion is a file, and the condition under which it is part of the policy.
type inclusion struct {
	file *file
	condition
	// guarded is true if an import with a guard led to it.
	guarded bool
}

// walker goes through a policy's files in cfengine's order: each import after the whole of the file
// that names it, and once only.
type walker struct {
	*Scope
	// imports await their turn. Their guards are evaluated only then, so they see what earlier imports define.
	imports []waitingImport
	// queue has the files that are named but not yet walked, and latest has every file that is named.
	queue  []*inclusion
	latest map[*file]*inclusion
}

type waitingImport struct {
	node parse.Item
	in   *inclusion
}

func (s *Scope) walk() {
	w := walker{Scope: s, latest: map[*file]*inclusion{}}
	w.include(inclusion{file: s.source.main, condition: constant(yes)})
	for len(w.queue)+len(w.imports) > 0 {
		// A check leaves other hosts' files to the last, since a later import may name one for this host.
		i := slices.IndexFunc(w.queue, func(in *inclusion) bool { return in.now != no || len(w.imports) == 0 })
		if i >= 0 {
			in := w.queue[i]
			w.queue = slices.Delete(w.queue, i, i+1)
			w.file(in)
			continue
		}
		next := w.imports[0]
		w.imports = w.imports[1:]
		w.declaration(sections.Import, next.node, next.in)
	}
	for _, name := range slices.Sorted(maps.Keys(s.strategies)) {
		s.draw(s.strategies[name])
	}
	s.findParts()
}

func (w *walker) include(in inclusion) {
	switch old := w.latest[in.file]; {
	case slices.Contains(w.queue, old):
		old.condition, old.guarded = old.or(in.condition), old.guarded && in.guarded
	case old == nil || old.now == no && in.now != no: // A check met it first as another host's.
		w.latest[in.file], w.queue = &in, append(w.queue, &in)
	default:
		w.outline.importAgain(old, in.condition)
		old.now, old.withoutFeed, old.causes = max(old.now, in.now), max(old.withoutFeed, in.withoutFeed), union(old.causes, in.causes)
	}
}

func (w *walker) file(in *inclusion) {
	if in.file.untrusted != nil {
		w.warn(in.file.place(parse.Pos{Line: 1, Column: 1}), in.file.untrusted.Error(), "envagent run will refuse the policy until then")
	}
	for _, p := range in.file.problems {
		w.failIf(!w.forOtherHosts(in.condition), p.Place, p.Problem, p.Remedy)
	}
	if in.file.tree == nil {
		if !w.forOtherHosts(in.condition) {
			w.survey.allowAnything()
		}
		return
	}
	for _, section := range in.file.tree.Sections {
		for _, node := range section.Items {
			switch section.Section {
			case sections.Import:
				w.imports = append(w.imports, waitingImport{node, in})
			case sections.Control, sections.Classes, sections.Strategies:
				w.declaration(section.Section, node, in)
			default:
				item := &Item{Section: section.Section, Place: in.file.place(node.Head().Pos), Subject: subjectOf(node)}
				item.node, item.in, item.moment = node, in, w.moment
				if _, malformed := node.(*parse.Malformed); malformed {
					w.malformed = append(w.malformed, item)
				} else {
					w.items[section.Section] = append(w.items[section.Section], item)
				}
			}
		}
	}
}

func subjectOf(node parse.Item) string {
	switch node := node.(type) {
	case *parse.Rule:
		return node.Subject.Value
	case *parse.Link:
		return node.Path.Value
	case *parse.Process:
		return node.Pattern.Value
	case *parse.ProcessOptions:
		return "SetOptionString"
	case *parse.Invocation:
		return node.Call.Name
	case *parse.EditBlock:
		return node.Path.Value
	}
	return ""
}

// declaration evaluates an item that takes effect where it stands.
func (w *walker) declaration(section *rule.Section, node parse.Item, in *inclusion) {
	x := w.expanderAt(in.file, w.moment)
	x.elsewhere = in.now != yes
	guard := node.Head().Guard
	when := in.and(x.soundGuard(guard))
	guarded := in.guarded || !isAny(guard)
	x.elsewhere = when.now != yes
	if when.now == no && w.survey == nil {
		if a, ok := node.(*parse.Assignment); ok && section == sections.Classes {
			w.defineIf(x.value(a.Name).Text, when) // The class stays unset, but because of these causes.
		}
		return
	}
	defer w.downgrade(len(w.problems), when)
	switch node := node.(type) {
	case *parse.Assignment:
		if section == sections.Classes {
			x.defineClass(node, when)
		} else {
			x.control(node, when, guarded)
		}
	case *parse.Definition:
		x.addStrategy(node, when)
	case *parse.Rule:
		for _, name := range x.members(node.Subject) {
			w.importFile(name, in.file, inclusion{condition: when, guarded: guarded})
		}
	}
}

func isAny(g *parse.Guard) bool { return g == nil || g.Text.Value == "any" }

func (w *walker) importFile(name rule.Value, importer *file, in inclusion) {
	names := []string{name.Text}
	if name.Pending {
		w.source.dynamicImports[name.Place] = true
		if names = w.source.resolved[name.Place]; names == nil {
			w.survey.allowAnything()
		}
	} else if w.survey == nil {
		w.source.resolved[name.Place] = append(w.source.resolved[name.Place], name.Text)
	}
	for _, each := range names {
		var err error
		if in.file, err = w.source.find(each, importer, name.Place); err == nil {
			w.include(in)
			continue
		}
		remedy, here := "mend the file, or remove the import", in.now == yes
		if errors.Is(err, fs.ErrNotExist) {
			remedy = "give a name that is absolute, or relative to the main file's folder"
			if w.env.ForOthers && (len(name.Data) > 0 || filepath.IsAbs(each)) {
				remedy, here = "that is so on this host; each other host looks for its own", false
			}
		}
		w.failIf(here, name.Place, "cannot import: "+err.Error(), remedy)
		if in.now != no {
			w.survey.allowAnything()
		}
	}
}

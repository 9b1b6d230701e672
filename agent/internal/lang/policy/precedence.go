package policy

import (
	"fmt"
	"slices"

	"homeostat/agent/internal/engine/order"
	"homeostat/agent/internal/lang/parse"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/sections"
	"homeostat/internal/text/suggest"
)

// maxSuggestions bounds the searches for an id that was meant, since each goes through all ids.
const maxSuggestions = 20

// HasAfter reports whether any rule has after=.
func (s *Scope) HasAfter() bool {
	for _, items := range s.items {
		for _, item := range items {
			if slices.ContainsFunc(optionsOf(item.node), func(o parse.Option) bool { return o.Name == "after" }) {
				return true
			}
		}
	}
	return false
}

// Precedence returns the graph of a run, whose rules are numbered as in items. Items that are left
// out hold nobody up.
func (s *Scope) Precedence(items []*Item) *order.Graph {
	// A mistake in a value is reported when the rule runs.
	defer func(work int, problems []rule.Problem) { s.work, s.problems = work, problems }(s.work, s.problems)
	all, rules := make(map[*Item]*dependencies, len(items)), make([]order.Rule, len(items))
	for _, item := range items {
		s.work = 0
		all[item] = s.dependenciesOf(item)
		s.addPartDependencies(all[item])
	}
	joinEditBlocks(items, all)
	for i, item := range items {
		rules[i] = all[item].Rule
	}
	return order.NewGraph(rules)
}

// joinEditBlocks keeps the editfiles blocks of one file in their written order. The first takes over
// the edits of the others, so it waits for the classes that those test.
func joinEditBlocks(items []*Item, all map[*Item]*dependencies) {
	joined := map[*Item]bool{}
	for _, item := range items {
		if joined[item] {
			continue
		}
		first, previous := all[item], all[item]
		for _, later := range item.later {
			if next := all[later]; next != nil {
				turn := order.Name{Text: previous.Place.String()}
				previous.Gives, next.Waits = append(previous.Gives, turn), append(next.Waits, order.Wait{Name: turn})
				first.Waits = append(first.Waits, next.inEdits...)
				previous, joined[later] = next, true
			}
		}
	}
}

// Graph returns the precedence among all of a policy's rules, under every guard. It executes nothing.
func Graph(src *Source, env Env) *order.Graph {
	s := newScope(src, env)
	s.survey = newSurvey()
	s.walkToCheck()
	all := s.allDependencies()
	graph := graphOf(all)
	for service, t := range all {
		for _, name := range t.drives() {
			for part, other := range all {
				if other.item.PartOf == name {
					graph.Include(service, part)
				}
			}
		}
	}
	return graph
}

func (s *Scope) allDependencies() []*dependencies {
	defer func(work int) { s.work = work }(s.work)
	s.work = 0
	var all []*dependencies
	for _, item := range s.itemsIn(sections.Actions) {
		t := s.dependenciesOf(item)
		if s.addPartDependencies(t); item.PartOf != "" { // Its classes are set once its service has run.
			t.Gives = nil
		}
		all = append(all, t)
	}
	return all
}

func graphOf(all []*dependencies) *order.Graph {
	rules, persistent := make([]order.Rule, len(all)), map[order.Name]bool{}
	for _, t := range all {
		for _, class := range t.persistent {
			persistent[className(class)] = true
		}
	}
	for i, t := range all {
		for j, wait := range t.Waits {
			if persistent[wait.Name] { // An earlier run may have set it.
				t.Waits[j].Strength = order.Optional
			}
		}
		rules[i] = t.Rule
	}
	return order.NewGraph(rules)
}

// checkPrecedence finds cycles, and ids that no rule has.
func (s *Scope) checkPrecedence() {
	all := s.allDependencies()
	known, related := map[string]bool{}, false
	var ids []string
	for _, t := range all {
		for _, name := range t.Gives {
			if related = true; name.IsID && !known[name.Text] {
				known[name.Text], ids = true, append(ids, name.Text)
			}
		}
	}
	unknown := 0
	for _, t := range all {
		for _, id := range t.after {
			if known[id.Text] {
				continue
			}
			remedy := "add id=" + id.Text + " to the rule that must go first"
			if unknown++; unknown <= maxSuggestions {
				if near := suggest.Nearest(id.Text, ids); near != "" && suggest.Distance(id.Text, near) <= min(2, len(near)/2) {
					remedy = "did you mean " + near + "?"
				}
			}
			// The id may be in a file that only a run can name, or that only other hosts have.
			_, when := s.enter(t.item)
			unseen := when.now == no || s.survey.anything && !s.survey.hasModules
			s.failIf(!unseen, id.Place, fmt.Sprintf("no rule has id=%s", id.Text), remedy)
		}
	}
	if related {
		s.problems = append(s.problems, graphOf(all).Cycles()...)
	}
}

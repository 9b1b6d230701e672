package policy

import (
	"fmt"
	"slices"
	"strings"

	"homeostat/agent/internal/engine/order"
	"homeostat/agent/internal/lang/parse"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/sections"
	"homeostat/internal/class/classexpr"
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

const maxID = 64

// dependencies are what an item gives to other rules, and what it waits for.
type dependencies struct {
	order.Rule
	item *Item
	x    *expander
	// after are the ids that it names, and inEdits the waits that come from inside an editfiles block.
	after   []rule.Value
	inEdits []order.Wait
	// persistent are the classes that it sets for later runs.
	persistent []string
}

func (s *Scope) dependenciesOf(item *Item) *dependencies {
	t := &dependencies{item: item, x: s.expanderAt(item.in.file, item.moment)}
	t.Place, t.Section, t.Subject, t.x.elsewhere = item.Place, item.Section.Name, item.Subject, true
	if guard := t.expression(item.node.Head().Guard); guard != nil {
		t.waitForGuard(guard)
	}
	for _, option := range optionsOf(item.node) {
		t.option(option)
	}
	if block, ok := item.node.(*parse.EditBlock); ok {
		t.edits(block.Edits, block.Guard)
		t.Waits = append(t.Waits, t.inEdits...)
	}
	if node, ok := item.node.(*parse.Invocation); ok && node.Call.Name == "SetState" && len(node.Call.Arguments) > 0 {
		t.persistent = t.classes(t.x.members(node.Call.Arguments[0].Text))
	}
	return t
}

// optionsOf also gives, as options, the edit commands that bear on when a block runs or on what it sets.
func optionsOf(node parse.Item) []parse.Option {
	switch node := node.(type) {
	case *parse.Rule:
		return node.Options
	case *parse.Link:
		return node.Options
	case *parse.Process:
		return node.Options
	case *parse.Invocation:
		return node.Options
	case *parse.EditBlock:
		return editOptions(node.Edits)
	}
	return nil
}

func editOptions(edits []parse.Edit) (options []parse.Option) {
	for _, edit := range edits {
		switch edit.Command {
		case "DefineClasses", "ElseDefineClasses", "DefineInGroup":
			options = append(options, parse.Option{Name: "define", Value: edit.Arguments[0]})
		case "Id", "After", "At", "Every", "Filter", "PartOf":
			options = append(options, parse.Option{Name: strings.ToLower(edit.Command), Value: edit.Arguments[0]})
		}
		options = append(options, editOptions(edit.Body)...)
	}
	return options
}

// runsAlone reports whether an editfiles block says when it runs, and so cannot be merged with another.
func runsAlone(block *parse.EditBlock) bool {
	return slices.ContainsFunc(editOptions(block.Edits), func(o parse.Option) bool { return !slices.Contains([]string{"define", "filter", "partof"}, o.Name) })
}

func (t *dependencies) option(o parse.Option) {
	switch o.Name {
	case "id":
		for _, id := range t.ids(o.Value) {
			if t.item.Section.Is(rule.Messages) {
				t.x.fail(id.Place, "no rule can wait for an alert, since alerts run last", "remove id=")
			}
			t.Gives = append(t.Gives, order.Name{Text: id.Text, IsID: true})
		}
	case "after":
		for _, id := range t.ids(o.Value) {
			t.after = append(t.after, id)
			t.Waits = append(t.Waits, order.Wait{Name: order.Name{Text: id.Text, IsID: true}, Strength: order.Explicit})
		}
	case "define", "elsedefine", "failover":
		t.sets("", t.x.members(o.Value)...)
	case "returnclasses":
		t.sets(t.Subject+"_", t.x.members(o.Value)...)
	case "sendclasses":
		for _, class := range t.classes(t.x.members(o.Value)) {
			t.Waits = append(t.Waits, order.Wait{Name: className(class)})
		}
	case "filter":
		for _, name := range t.x.members(o.Value) {
			filter, _ := t.x.Filter(name.Text)
			for _, entry := range filter.Entries {
				if strings.HasSuffix(entry.Name, "DefineClasses") {
					t.sets("", entry.Value)
				}
			}
		}
	}
}

// ids reads a list of them. They must be known before the run, so that a check can find any cycle.
func (t *dependencies) ids(text parse.Text) (ids []rule.Value) {
	for _, v := range t.x.members(text) {
		if v.Pending || len(v.Data) > 0 {
			t.x.fail(v.Place, "an id cannot depend on the host, or on a variable that is undefined", "write the id itself")
			continue
		}
		for _, id := range t.x.classNames(v) {
			if bare := strings.ReplaceAll(id, "-", "_"); len(id) > maxID || classexpr.Canonify(bare) != bare {
				t.x.fail(v.Place, fmt.Sprintf("%.70q is no id", id), fmt.Sprintf("use up to %d letters, digits, _ and -", maxID))
				continue
			}
			ids = append(ids, rule.Value{Place: v.Place, Text: id})
		}
	}
	return ids
}

func className(class string) order.Name { return order.Name{Text: classKey(classexpr.Canonify(class))} }

// classes leaves out what only a run can know.
func (t *dependencies) classes(lists []rule.Value) []string {
	return t.x.classNames(slices.DeleteFunc(lists, func(v rule.Value) bool { return v.Pending })...)
}

func (t *dependencies) sets(prefix string, lists ...rule.Value) {
	for _, class := range t.classes(lists) {
		t.Gives = append(t.Gives, className(prefix+class))
	}
}

// expression is nil if there is no guard, or none that can be read yet.
func (t *dependencies) expression(g *parse.Guard) *classexpr.Expr {
	if g == nil {
		return nil
	}
	if g.Expr != nil {
		return g.Expr
	}
	expr, _ := parse.Expression(t.x.text(g.Text).asClasses().value(t.Place, t.x.separator).Text)
	return expr
}

func (t *dependencies) waitForGuard(guard *classexpr.Expr) {
	for _, class := range guard.Classes() {
		wait := order.Wait{Name: className(class.Name)}
		without := func(other string) truth { return min(maybe, truthOf(other != class.Name)) }
		if t.x.onlyRulesSet(wait.Text) && decide(guard, without) == no {
			wait.Strength = order.Needed
		}
		t.Waits = append(t.Waits, wait)
	}
}

// onlyRulesSet reports whether rules may set a class, and nothing before them does, on any host.
func (s *Scope) onlyRulesSet(key string) bool {
	if s.classes[key] != no || s.survey == nil {
		return s.classes[key] == no
	}
	_, declared := s.survey.withoutFeed[key]
	inStep := func(step Step) bool { return slices.Contains(step.Classes, key) }
	return s.survey.later[key] && !declared && !s.survey.anything && !slices.ContainsFunc(s.sequence, inStep)
}

// edits notes the classes that are tested inside a block. held is the guard that already counts.
func (t *dependencies) edits(edits []parse.Edit, held *parse.Guard) {
	test := func(expr *classexpr.Expr) {
		if expr != nil {
			for _, class := range expr.Classes() {
				t.inEdits = append(t.inEdits, order.Wait{Name: className(class.Name)})
			}
		}
	}
	for _, edit := range edits {
		if edit.Guard != held {
			held = edit.Guard
			test(t.expression(held))
		}
		if edit.Command == "BeginGroupIfDefined" || edit.Command == "BeginGroupIfNotDefined" {
			expr, _ := parse.Expression(t.x.value(edit.Arguments[0]).Text)
			test(expr)
		}
		t.edits(edit.Body, held)
	}
}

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

// partSections may hold parts of a service. A service carries them out in this order.
func partSections() []*rule.Section {
	found := sections.All.Where(func(section *rule.Section) bool { return section.PartOrder > 0 })
	slices.SortStableFunc(found, func(a, b *rule.Section) int { return a.PartOrder - b.PartOrder })
	return found
}

// Parts returns the items that have partof=, in the order in which a service carries them out.
func (s *Scope) Parts() []*Item { return s.parts }

// findParts fills in each Item's PartOf. A mistake in the value is reported when the rule runs.
func (s *Scope) findParts() {
	defer func(problems []rule.Problem) { s.problems = problems }(s.problems)
	for _, section := range partSections() {
		for _, item := range s.items[section] {
			if name, ok := partOf(item.node); ok {
				item.PartOf = rule.ServiceName(s.expanderAt(item.in.file, item.moment).value(name).Text)
			}
			if item.PartOf != "" {
				s.parts = append(s.parts, item)
			}
		}
	}
}

func partOf(node parse.Item) (name parse.Text, found bool) {
	for _, option := range optionsOf(node) {
		if option.Name == "partof" {
			name, found = option.Value, true
		}
	}
	return name, found
}

// addPartDependencies makes a service stand for its parts in the order of a run: it sets the classes that they
// set, and waits for those that they test.
func (s *Scope) addPartDependencies(service *dependencies) {
	var waits []order.Wait
	for _, name := range service.drives() {
		for _, item := range s.parts {
			if item.PartOf == name {
				part := s.dependenciesOf(item)
				service.Gives, waits = append(service.Gives, part.Gives...), append(waits, part.Waits...)
			}
		}
	}
	for _, wait := range waits {
		if !slices.Contains(service.Gives, wait.Name) {
			service.Waits = append(service.Waits, order.Wait{Name: wait.Name, Strength: order.Optional})
		}
	}
}

// drives returns the services whose parts an item may carry out.
func (t *dependencies) drives() (names []string) {
	if len(t.x.Parts()) == 0 || !t.item.Section.HasParts {
		return nil
	}
	for _, r := range t.x.rules(t.item) {
		name := rule.ServiceName(r.Subject.Text)
		if name != "" && !slices.ContainsFunc(r.Options, func(o rule.Option) bool {
			return o.Name == "action" && slices.Contains([]string{"stop", "restart", "reload"}, o.Value.Text)
		}) {
			names = append(names, name)
		}
	}
	return names
}

// checkParts finds the parts that no rule of services would ever carry out.
func (s *Scope) checkParts() {
	if len(s.parts) == 0 {
		return
	}
	var named []string
	driven := map[string]bool{}
	for _, item := range s.itemsIn(sections.All.Where(func(section *rule.Section) bool { return section.HasParts })) {
		x, _ := s.enter(item)
		for _, r := range x.rules(item) {
			if r.Subject.Pending {
				return
			}
			name, reader := rule.ServiceName(r.Subject.Text), rule.NewReader(r, s)
			driver, ok := s.env.Compile(reader).(rule.Driver)
			unsure := slices.ContainsFunc(r.Options, func(o rule.Option) bool { return o.Name == "action" && o.Value.Pending })
			named, driven[name] = append(named, name), driven[name] || !ok || driver.Drives() || unsure
		}
	}
	for _, item := range s.parts {
		text, _ := partOf(item.node)
		x, when := s.enter(item)
		v := x.value(text)
		if v.Pending || driven[item.PartOf] {
			continue
		}
		remedy := "add a rule for it to services, with action=start"
		if near := suggest.Nearest(item.PartOf, named); near != "" && near != item.PartOf && suggest.Distance(item.PartOf, near) <= 2 {
			remedy = "did you mean " + near + "?"
		}
		s.failIf(when.now != no, v.Place, fmt.Sprintf("no rule of services keeps %q running, so this part of it would never run", item.PartOf), remedy)
	}
}

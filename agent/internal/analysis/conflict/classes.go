package conflict

import (
	"slices"
	"sort"
	"strings"

	"homeostat/agent/internal/analysis/logic"
	"homeostat/agent/internal/lang/policy"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/sections"
	"homeostat/internal/class/classexpr"
	"homeostat/internal/class/spelling"
	"homeostat/internal/exchange/feed"
)

// classes gives each class of a policy its meaning.
type classes struct {
	*world
	outline *policy.Outline
	// presume is true for the search for fights, which must not raise false alarms and so takes the
	// likeliest reading. Otherwise every reading is allowed for, so that "never" is certain.
	presume bool

	// given has the classes of -D and -N, present those that are set on this host now, and own those
	// that the policy may set.
	given                map[string]bool
	present, own, listed map[string]bool
	// loose are set in ways that are not followed, and stepwise by actionsequence.
	loose, stepwise map[string]bool
	drawn           map[string][]*logic.Formula
	history         map[string][]meaning
	setters         map[string][]setter
	// initial and late remember what was worked out.
	initial, late map[string]*logic.Formula
	sections      map[*rule.Section][]step
	conditions    map[conditionKey]*logic.Formula
	// drivers are the rules that carry out the parts of each service.
	drivers map[string][]*policy.Entry
}

// meaning is what a class means from a moment on.
type meaning struct {
	moment  int
	formula *logic.Formula
}

func newClasses(o *policy.Outline, env policy.Env, presume bool) *classes {
	c := &classes{
		world: newWorld(env.Now.Year()), outline: o, presume: presume,
		given: map[string]bool{}, present: setOf(env.Classes), own: setOf(o.Unweighted), listed: setOf(o.Members),
		loose: map[string]bool{}, stepwise: map[string]bool{}, drawn: map[string][]*logic.Formula{},
		history: map[string][]meaning{}, setters: map[string][]setter{}, drivers: map[string][]*policy.Entry{},
		initial: map[string]*logic.Formula{}, late: map[string]*logic.Formula{}, sections: map[*rule.Section][]step{},
		conditions: map[conditionKey]*logic.Formula{},
	}
	for class := range setOf(env.Defined) {
		c.given[class] = true
	}
	for class := range setOf(env.Negated) {
		c.given[class] = false
	}
	c.findOwn()
	for _, members := range o.Strategies {
		c.draw(members)
	}
	for i, d := range o.Definitions {
		class := keyOf(d.Class)
		c.history[class] = append(c.history[class], meaning{i + 1, logic.Or(c.early(class, i), c.bindEarly(d.When))})
	}
	c.findSteps()
	return c
}

// keyOf gives the daemon's classes, which match in any letter case, in lower case.
func keyOf(class string) string {
	if strings.Contains(class, "_") && spelling.FromFeed(class) {
		return strings.ToLower(class)
	}
	return class
}

func setOf(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[keyOf(classexpr.Canonify(name))] = true
	}
	return set
}

func (c *classes) findOwn() {
	for _, d := range c.outline.Definitions {
		c.own[keyOf(d.Class)] = true
	}
	for _, members := range c.outline.Strategies {
		for _, d := range members {
			c.own[keyOf(d.Class)] = true
		}
	}
	for _, s := range c.outline.Steps {
		for class := range setOf(s.Classes) {
			c.own[class], c.stepwise[class] = true, true
		}
	}
	for i := range c.outline.Entries {
		entry := &c.outline.Entries[i]
		c.findSetters(entry)
		if driver, ok := entry.Action.(rule.Driver); ok && driver.Drives() && entry.Guard.Formula != nil {
			name := rule.ServiceName(entry.Rule.Subject.Text)
			c.drivers[name] = append(c.drivers[name], entry)
		}
		if definer, ok := entry.Action.(rule.Definer); ok {
			for class := range setOf(definer.Defines()) {
				c.own[class], c.loose[class] = true, true
			}
		}
	}
	// AddInstallable is usual for what define= sets. It tells more only of a class that nothing else explains.
	for class := range setOf(c.outline.Installable) {
		if !c.own[class] && !spelling.FromFeed(class) {
			c.loose[class] = true
		}
	}
}

// draw lets a strategy choose one member. If a member has a guard, it may choose none.
func (c *classes) draw(members []policy.Definition) {
	last := len(members) - 1
	for _, member := range members {
		if !member.When.Is(true) {
			last = len(members)
		}
	}
	choice := logic.NewVariable(0, last)
	for i, member := range members {
		c.drawn[keyOf(member.Class)] = append(c.drawn[keyOf(member.Class)], choice.Is(i))
	}
}

// atFirst is what a class means before any definition.
func (c *classes) atFirst(class string) *logic.Formula {
	f := c.initial[class]
	if f == nil {
		f = logic.Or(append(c.drawn[class], c.fromOutside(class))...)
		c.initial[class] = f
	}
	return f
}

func (c *classes) fromOutside(class string) *logic.Formula {
	set, given := c.given[class]
	if given && c.presume {
		return logic.Constant(set)
	}
	known := c.clockOrSystem(class)
	if known == nil && !c.own[class] {
		known = c.fromFeed(class)
		// Only the daemon knows which directions are harmless, and most are not.
		if name, _ := feed.ParseClass(class); c.presume && name.Kind == feed.Anomalous {
			known = logic.And(known, c.free(feed.AnyAnomalous))
		}
	}
	switch {
	case set || c.loose[class]:
		return c.free(class)
	case known != nil:
		return known
	case c.own[class] && !c.presume && (c.outline.Open || c.present[class]):
		return c.free(class)
	case c.own[class]:
		return logic.Constant(false)
	}
	if c.presume {
		if f := c.presumed(class, c.listed[class]); f != nil {
			return f
		}
	}
	return c.free(class)
}

// early is what a class means after so many definitions.
func (c *classes) early(class string, moment int) *logic.Formula {
	if set, given := c.given[class]; given && c.presume {
		return logic.Constant(set)
	}
	history := c.history[class]
	if i := sort.Search(len(history), func(i int) bool { return history[i].moment > moment }); i > 0 {
		return history[i-1].formula
	}
	return c.atFirst(class)
}

// bindEarly is for a formula that is judged before any rule runs.
func (c *classes) bindEarly(f *logic.Formula) *logic.Formula {
	return f.Bind(func(ref logic.Ref, _ bool) *logic.Formula {
		if ref.Name == "" {
			return logic.Free()
		}
		return c.early(keyOf(ref.Name), ref.Moment)
	})
}

// bindNamed is bindEarly for a formula whose classes a witness is to name.
func (c *classes) bindNamed(f *logic.Formula) *logic.Formula {
	return f.Bind(func(ref logic.Ref, _ bool) *logic.Formula { return named(ref.Name, c.bindEarly(ref.Formula())) })
}

func named(class string, f *logic.Formula) *logic.Formula {
	if class == "any" || class == "" {
		return f
	}
	return logic.Named(class, f)
}

// maxFollowed is the size of formula beyond which a chain of define= is not followed further back.
const maxFollowed = 64

// step is a place of a section in actionsequence.
type step struct {
	when *logic.Formula
	// classes are set for this step only. It is nil for a step that only a run can know.
	classes map[string]bool
}

// setter is a rule that sets a class if it ends in one way.
type setter struct {
	entry  *policy.Entry
	ending *logic.Formula
}

func (c *classes) findSteps() {
	for _, s := range c.outline.Steps {
		c.sections[s.Section] = append(c.sections[s.Section], step{c.bindNamed(s.When), setOf(s.Classes)})
	}
	for _, section := range sections.Actions {
		if !section.Sequenced() {
			c.sections[section] = []step{{logic.Constant(true), setOf(nil)}}
		}
	}
}

// stepsOf returns the steps at which a rule runs by itself.
func (c *classes) stepsOf(entry *policy.Entry) []step {
	section := entry.Rule.Section
	switch {
	case entry.PartOf != "" && c.drivers[entry.PartOf] != nil:
		return nil
	case entry.PartOf != "": // Only a run can tell when its service does.
		return []step{{when: logic.Constant(true)}}
	case c.outline.OpenSequence:
		return append(slices.Clip(c.sections[section]), step{when: logic.Constant(true)})
	}
	return c.sections[section]
}

func (c *classes) findSetters(entry *policy.Entry) {
	var ending *logic.Variable
	for _, option := range entry.Rule.Options {
		if option.Name == "cured" || option.Name == "uncured" { // An earlier run led to these, whatever holds now.
			for class := range setOf(option.Value.Classes()) {
				c.own[class], c.loose[class] = true, true
			}
		}
		way := slices.Index([]string{"define", "elsedefine"}, option.Name)
		if way < 0 {
			continue
		}
		if ending == nil {
			ending = logic.NewVariable(0, 2) // A rule that fails or is skipped may set neither.
		}
		for class := range setOf(strings.FieldsFunc(option.Value.Text, func(r rune) bool { return strings.ContainsRune(":,. ", r) })) {
			c.own[class], c.setters[class] = true, append(c.setters[class], setter{entry, ending.Is(way)})
		}
	}
}

// applies holds if a rule is reached while a guard holds. class gives the meaning of those in the guard.
func (c *classes) applies(entry *policy.Entry, guard *logic.Formula, class func(name string, negated bool) *logic.Formula) *logic.Formula {
	var turns []*logic.Formula
	for _, driver := range c.drivers[entry.PartOf] {
		// The service's guard is judged before its parts set their classes.
		turn := c.applies(driver, driver.Guard.Formula, func(name string, negated bool) *logic.Formula {
			if negated {
				return c.early(name, len(c.outline.Definitions))
			}
			return class(name, false)
		})
		turns = append(turns, logic.And(turn, c.during(step{}, guard, class)))
	}
	for _, s := range c.stepsOf(entry) {
		turns = append(turns, logic.And(s.when, c.during(s, guard, class)))
	}
	return logic.And(c.bindNamed(entry.Imported), logic.Or(turns...))
}

func (c *classes) during(s step, guard *logic.Formula, class func(string, bool) *logic.Formula) *logic.Formula {
	return guard.Bind(func(ref logic.Ref, negated bool) *logic.Formula {
		switch key := keyOf(ref.Name); {
		case s.classes[key]:
			return logic.Constant(true)
		case c.stepwise[key] && s.classes == nil:
			return c.free(key)
		case c.stepwise[key]:
			return class(key, negated)
		default:
			return named(ref.Name, class(key, negated))
		}
	})
}

// now is what a class means when a rule's guard is judged.
func (c *classes) now(class string, _ bool) *logic.Formula {
	if f := c.late[class]; f != nil {
		return f
	}
	early := c.early(class, len(c.outline.Definitions))
	if _, given := c.given[class]; given && c.presume {
		return early
	}
	c.late[class] = c.free("later " + class) // For the rules that wait on each other.
	ways := []*logic.Formula{}
	for _, s := range c.setters[class] {
		ran := logic.Constant(true)
		if guard := s.entry.Guard.Formula; guard != nil {
			ran = c.applies(s.entry, guard, func(name string, negated bool) *logic.Formula {
				if negated || name == class { // A class that was unset then may be set by now.
					return c.early(name, len(c.outline.Definitions))
				}
				return c.now(name, false)
			})
		}
		ways = append(ways, logic.And(s.ending, ran))
	}
	set := logic.Or(ways...)
	if set.Size() > maxFollowed {
		set = c.late[class]
	}
	if c.outline.Open && !c.presume && c.own[class] { // A module may also have unset it.
		early = c.late[class]
	}
	c.late[class] = logic.Or(early, set)
	return c.late[class]
}

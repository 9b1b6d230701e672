package policy

import (
	"maps"
	"slices"
	"strings"

	"homeostat/agent/internal/lang/parse"
	"homeostat/agent/internal/rule"
	"homeostat/internal/class/classexpr"
	"homeostat/internal/class/timeclass"
	"homeostat/internal/exchange/feed"
)

// survey is what a check learns of a policy's classes and variables.
type survey struct {
	// withoutFeed has each class that the policy defines, with its truth on a host that has no feed.
	withoutFeed map[string]truth
	// later has the classes that rules and steps may set.
	later map[string]bool
	// mentions gives the place where each class is first tested.
	mentions map[string]rule.Place
	// families has the beginnings of the names that arrays and methods fill: "ports[", "Backup.".
	families map[string]bool
	// times remembers which names are time classes, which is slow to find out.
	times map[string]bool
	// anything is true once something unforeseeable may have set any class or variable.
	anything bool
	// hasModules and unknownSteps describe actionsequence.
	hasModules, unknownSteps bool
}

func newSurvey() *survey {
	return &survey{
		withoutFeed: map[string]truth{}, later: map[string]bool{}, mentions: map[string]rule.Place{},
		families: map[string]bool{}, times: map[string]bool{},
	}
}

// allowAnything gives up knowing which classes and variables are set. A run has no survey, and no need to.
func (v *survey) allowAnything() {
	if v != nil {
		v.anything = true
	}
}

func (v *survey) isTime(class string) bool {
	is, known := v.times[class]
	if !known {
		is = timeclass.Valid(class)
		v.times[class] = is
	}
	return is
}

func (v *survey) define(key string, blind truth) { v.withoutFeed[key] = max(v.withoutFeed[key], blind) }

func (v *survey) allow(classes ...string) {
	for _, class := range classes {
		v.later[classKey(classexpr.Canonify(class))] = true
	}
}

func (v *survey) defines(key string) bool {
	_, defined := v.withoutFeed[key]
	return defined || v.later[key]
}

func (v *survey) mention(class string, place rule.Place) {
	if _, known := v.mentions[class]; !known {
		v.mentions[class] = place
	}
}

// mayBeSetLater reports whether a run may give a value to a variable that the policy does not assign.
func (v *survey) mayBeSetLater(name string) bool {
	family := name[:strings.IndexAny(name, "[.")+1]
	statistic, _, _ := strings.Cut(strings.ToLower(name), "_")
	return v.anything || v.families[family] || statistic != name && slices.Contains([]string{"value", "average", "stddev", "timeleft"}, statistic)
}

// surveyTruth is a class's truth on this host, at any time and whatever the feed says.
func (s *Scope) surveyTruth(key string) truth {
	switch {
	case s.survey.isTime(key), s.isFeedClass(key):
		return maybe
	case s.survey.anything, s.survey.later[key], key == "from_cfexecd", key == "scheduled_run", key == "poked":
		return max(maybe, s.classes[key])
	}
	return s.classes[key]
}

// truthWithoutFeed is a class's truth on any host that has no feed.
func (s *Scope) truthWithoutFeed(class string) truth {
	key := classKey(class)
	switch {
	case key == "any", key == feed.EnvdStale:
		return yes
	case s.isFeedClass(key):
		return no
	case len(s.causes[key]) > 0 && !s.survey.later[key]:
		return s.survey.withoutFeed[key]
	}
	return maybe
}

// collectClasses notes what rules may set, before any rule's guard is judged.
func (s *Scope) collectClasses() {
	for _, items := range s.items {
		for _, item := range items {
			s.collect(item)
		}
	}
	s.source.ownClasses = maps.Clone(s.survey.later)
	for class := range s.survey.withoutFeed {
		s.source.ownClasses[class] = true
	}
}

func (s *Scope) collect(item *Item) {
	x := s.expanderAt(item.in.file, item.moment)
	var options []parse.Option
	switch node := item.node.(type) {
	case *parse.Rule:
		options = node.Options
	case *parse.Link:
		options = node.Options
	case *parse.Process:
		options = node.Options
	case *parse.EditBlock:
		x.collectEdits(node.Edits)
	case *parse.Definition:
		for _, entry := range node.Entries {
			if strings.HasSuffix(entry.Key, "DefineClasses") {
				x.allow("", entry.Value)
			}
		}
	case *parse.Invocation:
		options = node.Options
		x.collectCall(item.Section, node)
	}
	for _, option := range options {
		if slices.Contains([]string{"define", "elsedefine", "failover", "cured", "uncured"}, option.Name) {
			x.allow("", option.Value)
		}
	}
}

func (x *expander) collectCall(section *rule.Section, node *parse.Invocation) {
	if node.Call.Name == "SetState" && len(node.Call.Arguments) > 0 {
		x.allow("", node.Call.Arguments[0].Text)
	}
	if section.Is(rule.Calls) {
		x.survey.families[node.Call.Name+"."] = true
		for _, option := range node.Options {
			if option.Name == "returnclasses" {
				x.allow(node.Call.Name+"_", option.Value)
			}
		}
	}
}

func (x *expander) collectEdits(edits []parse.Edit) {
	for _, edit := range edits {
		if strings.Contains(edit.Command, "DefineClasses") || edit.Command == "DefineInGroup" {
			x.allow("", edit.Arguments[0])
		}
		if edit.Command == "BeginGroupIfDefined" || edit.Command == "BeginGroupIfNotDefined" {
			x.mentionAll(x.value(edit.Arguments[0]))
		}
		x.collectEdits(edit.Body)
	}
}

// mentionAll notes the classes of an expression. If it is malformed, its compiler says so.
func (s *Scope) mentionAll(expression rule.Value) {
	if expr, err := parse.Expression(expression.Text); err == nil {
		for _, class := range expr.Classes() {
			s.survey.mention(class.Name, expression.Place)
		}
	}
}

func (x *expander) allow(prefix string, classes parse.Text) {
	for _, class := range x.classNames(x.members(classes)...) {
		x.survey.allow(prefix + class)
	}
}

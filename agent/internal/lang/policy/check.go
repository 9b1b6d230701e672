package policy

import (
	"fmt"
	"slices"
	"strings"

	"homeostat/agent/internal/lang/parse"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/sections"
	"homeostat/internal/exchange/feed"
)

// maxRules bounds a whole policy, with its lists expanded.
const maxRules = 200_000

// Check finds a policy's mistakes under every guard, and executes nothing.
func Check(src *Source, env Env) []rule.Problem {
	src.ownClasses = nil
	s := newScope(src, env)
	s.survey = newSurvey()
	if len(src.main.tree.Sections) == 0 {
		s.warn(rule.Place{File: src.main.name}, "the policy is empty, so a run does nothing", "see that the file was saved and copied whole")
	}
	s.walkToCheck()
	s.checkMalformed()
	if env.Serving {
		s.checkServing()
		return s.takeProblems()
	}
	s.checkRules()
	s.checkFormats()
	s.checkParts()
	s.checkOtherSections()
	s.checkSequence()
	s.checkPrecedence()
	s.checkSpelling()
	s.checkIgnored()
	s.adviseOnHostClasses()
	return s.takeProblems()
}

// walkToCheck walks the policy, and notes all the classes that its rules may set.
func (s *Scope) walkToCheck() {
	s.walk()
	if s.outline != nil {
		s.outline.walked = true
	}
	s.survey.anything = s.survey.anything || s.survey.hasModules
	s.collectClasses()
}

// enter returns an item's expander and condition.
func (s *Scope) enter(item *Item) (*expander, condition) {
	x := s.expanderAt(item.in.file, item.moment)
	x.elsewhere = item.in.now != yes
	when := item.in.and(x.soundGuard(item.node.Head().Guard))
	x.elsewhere = when.now == no || when.now == maybe && s.survey.anything
	return x, when
}

func (s *Scope) checkMalformed() {
	for _, item := range s.malformed {
		_, when := s.enter(item)
		node, _ := item.node.(*parse.Malformed)
		for _, d := range node.Diagnostics {
			s.failIf(!s.forOtherHosts(when), item.in.file.place(d.Pos), d.Problem, d.Remedy)
		}
	}
}

// checkIgnored refuses a pattern with an undefined variable, which would spare nothing.
func (s *Scope) checkIgnored() {
	for _, item := range s.items[sections.Ignore] {
		if node, ok := item.node.(*parse.Rule); ok {
			x, when := s.enter(item)
			if gap, undefined := x.value(node.Subject).Undefined(); undefined {
				s.failIf(when.now != no, item.Place, fmt.Sprintf("the pattern holds the undefined variable %q", gap.Name), "define it in control")
			}
		}
	}
}

func (s *Scope) checkRules() {
	count := 0
	for _, item := range s.itemsIn(sections.Actions) {
		x, when := s.enter(item)
		since := len(s.problems)
		rules := x.rules(item)
		if count += len(rules); count > maxRules {
			s.fail(item.Place, fmt.Sprintf("the policy is over the limit of %d rules, with its lists expanded", maxRules),
				"shorten the lists, or use recurse= and patterns")
			return
		}
		for _, r := range rules {
			s.checkRule(item, r, when)
		}
		s.downgrade(since, when)
	}
}

func (s *Scope) checkRule(item *Item, r rule.Rule, when condition) {
	if r.Section.HomePaths && strings.HasPrefix(r.Subject.Text+"/", "home/") {
		s.failIf(when.now != no, r.Place, "home belongs to NFS mount management, which is not carried out", "name the folders, as in /home/*")
		return
	}
	if r.Section.Is(rule.Messages) && isAny(item.node.Head().Guard) && (!r.IsCall || !strings.HasPrefix(r.Subject.Text, "Return")) {
		s.fail(r.Place, "an alert needs a guard other than any, or it would fire on every host in every run", "put a class before it, as in host_anomalous::")
	}
	s.checkCulprits(r)
	reader := rule.NewReader(r, s)
	action := s.env.Compile(reader)
	problems := reader.Finish()
	for i, p := range problems {
		problems[i].Warning = p.Warning || p.Local && when.now == no
	}
	if r.IsCall && r.Subject.Text == "ShowState" && len(r.Arguments) == 1 && !HasErrors(problems) {
		s.checkObservable(r.Arguments[0])
	}
	if s.problems = append(s.problems, problems...); HasErrors(problems) {
		return
	}
	if definer, ok := action.(rule.Definer); ok {
		s.survey.allow(definer.Defines()...)
	}
	// A guard that names envd_stale is meant for the time when there is no feed.
	blind := when.withoutFeed != no && len(when.causes) > 0 && !slices.Contains(when.causes, feed.EnvdStale)
	if destructive, ok := action.(rule.Destructive); ok && blind && destructive.Destroys() {
		s.warn(r.Place, "this rule signals or deletes, and would fire with no feed at all", "add .envd_fresh to its guard")
	}
}

// checkOtherSections names what is not carried out. It is an error unless it is for other hosts.
func (s *Scope) checkOtherSections() {
	for section, items := range s.items {
		if section.Compile != nil {
			continue
		}
		// One item stands for them all: the first that may apply here, or else the first.
		shown, here := items[0], false
		for _, item := range items {
			if _, when := s.enter(item); when.now != no && !here {
				shown, here = item, true
			}
		}
		if section.Is(rule.Access) {
			s.warn(shown.Place, section.Name+" is for a file server, and has no effect on a run", "remove it from the agent's policy")
		} else if section.Unsupported != "" {
			s.failIf(here, shown.Place, "the section "+section.Name+" is not carried out", section.Unsupported)
		}
	}
}

func (s *Scope) checkSequence() {
	for _, section := range sections.All.Where((*rule.Section).Sequenced) {
		listed := slices.ContainsFunc(s.sequence, func(step Step) bool { return step.Section == section })
		items := s.items[section]
		if i := slices.IndexFunc(items, func(item *Item) bool { return item.PartOf == "" }); i >= 0 && !listed && !s.survey.unknownSteps {
			s.warn(items[i].Place, section.Name+" is not in actionsequence, so it never runs", "add actionsequence = ( "+section.Name+" ) to control")
		}
	}
}

package engine

import (
	"errors"
	"io/fs"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"time"

	"homeostat/agent/internal/action/alerts"
	"homeostat/agent/internal/action/methods"
	"homeostat/agent/internal/action/placing"
	"homeostat/agent/internal/engine/culprit"
	"homeostat/agent/internal/engine/lock"
	"homeostat/agent/internal/engine/order"
	"homeostat/agent/internal/lang/policy"
	"homeostat/agent/internal/rule"
	"homeostat/internal/state/statedir"
)

// maxMinutes bounds IfElapsed, ExpireAfter and SplayTime at ten years.
const maxMinutes = 10 * 366 * 24 * 60

// common holds the options that every section takes.
type common struct {
	define, elseDefine []string
	inform, syslog     bool
	// repeat lets a countermeasure run more than once in an incident.
	repeat bool
	limits lock.Limits
	timing order.Timing
	responding
}

// compile reads a rule: the options that all sections share, and then its own.
func compile(r *rule.Reader, defaults common) (rule.Action, common) {
	r.Rule.Edits = liftEdits(&r.Rule, r.Rule.Edits)
	options := common{
		define:     r.Classes("define"),
		elseDefine: r.Classes("elsedefine"),
		inform:     r.Bool("inform", defaults.inform),
		syslog:     r.Bool("syslog", defaults.syslog),
		repeat:     r.Bool("repeat", false),
		timing:     order.ReadTiming(r),
		limits: lock.Limits{
			IfElapsed:   minutesOption(r, "ifelapsed", defaults.limits.IfElapsed),
			ExpireAfter: minutesOption(r, "expireafter", defaults.limits.ExpireAfter),
		},
	}
	readPartOf(r)
	placing.AdviseOnKeptNames(r)
	r.Bool("audit", true) // Every rule is in the run's report.
	// These two bear on a whole item, so package policy reads them.
	r.All("id")
	r.All("after")
	action := r.Rule.Section.Compile(r)
	options.responding = readResponding(r, action)
	return action, options
}

func minutesOption(r *rule.Reader, name string, fallback time.Duration) time.Duration {
	return time.Duration(r.Int(name, int(fallback/time.Minute), 0, maxMinutes)) * time.Minute
}

// liftEdits turns the edit commands that stand for common options into those options. As in
// cfengine 2 they apply to the whole block, even from inside a group.
func liftEdits(r *rule.Rule, edits []rule.Edit) []rule.Edit {
	rest := make([]rule.Edit, 0, len(edits))
	for _, edit := range edits {
		if name := optionOfEdit(edit.Command); name != "" {
			r.Options = append(slices.Clip(r.Options), rule.Option{Place: edit.Place, Name: name, Value: edit.Arguments[0]})
			continue
		}
		edit.Body = liftEdits(r, edit.Body)
		rest = append(rest, edit)
	}
	return rest
}

func optionOfEdit(command string) string {
	switch command {
	case "DefineClasses":
		return "define"
	case "ElseDefineClasses":
		return "elsedefine"
	case "Inform", "Syslog", "Audit", "IfElapsed", "ExpireAfter", "Id", "After", "At", "Every", "Jitter", "PartOf":
		return strings.ToLower(command)
	}
	return ""
}

// Compile reads a rule of any section, with its common options.
func Compile(r *rule.Reader) rule.Action {
	action, _ := compile(r, common{})
	return action
}

// Check finds the mistakes in a policy and in the methods that it calls. It executes nothing.
func Check(src *policy.Source, env policy.Env) []rule.Problem {
	return check(src, env, map[string]bool{})
}

func check(src *policy.Source, env policy.Env, seen map[string]bool) []rule.Problem {
	seen[src.Path()] = true
	var inMethods []rule.Problem
	settingsRead := false
	env.Compile = func(r *rule.Reader) rule.Action {
		if !settingsRead {
			_, problems := readSettings(r.Policy)
			if scope, ok := r.Policy.(*policy.Scope); ok {
				_, wrong := culprit.ReadProtection(statedir.Dirs{}, scope.List("NeverBlame"))
				problems = append(problems, wrong...)
			}
			inMethods, settingsRead = append(inMethods, problems...), true
		}
		action := Compile(r)
		if call, ok := action.(*methods.Call); ok && !call.File.Pending {
			inMethods = append(inMethods, checkMethod(&methodCall{Call: call}, r.Policy, src, env, seen)...)
		}
		return action
	}
	problems := policy.Check(src, env)
	return append(problems, inMethods...)
}

func checkMethod(call *methodCall, p rule.Policy, caller *policy.Source, env policy.Env, seen map[string]bool) []rule.Problem {
	path := call.path(p, caller)
	if seen[path] {
		return nil
	}
	src, problems, err := caller.LoadMethod(path)
	if call.Server != "" && errors.Is(err, fs.ErrNotExist) { // Only the server needs it.
		return nil
	}
	if err != nil {
		// A missing file may be copied by an earlier rule, or be needed only on another host.
		return []rule.Problem{{Place: call.File.Place, Problem: err.Error(),
			Remedy: "put the method's policy there", Warning: errors.Is(err, fs.ErrNotExist)}}
	}
	if len(problems) > 0 {
		return problems
	}
	env.Parameters, env.Defined = call.argumentsToCheck(), append(call.Send, env.Defined...)
	return check(src, env, seen)
}

// settings are the control variables that the engine itself obeys.
type settings struct {
	common
	dry, verbose bool
	facility     string
	splay, delay time.Duration
	order        order.Kind
	// mostInForce bounds the countermeasures that wait to be taken back.
	mostInForce int
}

func readSettings(p rule.Policy) (settings, []rule.Problem) {
	r := rule.NewReader(rule.Rule{}, p)
	truth := func(name string) bool {
		v, ok := p.Setting(name)
		return ok && r.Truth(v, name, false)
	}
	minutes := func(name string, n int) time.Duration {
		if v, ok := p.Setting(name); ok {
			n = r.Number(v, name, n, 0, maxMinutes)
		}
		return time.Duration(n) * time.Minute
	}
	s := settings{dry: truth("DryRun"), verbose: truth("Verbose"), splay: minutes("SplayTime", 0)}
	s.inform, s.syslog = truth("Inform"), truth("Syslog")
	s.facility = alerts.Facility(r)
	s.limits = lock.Limits{IfElapsed: minutes("IfElapsed", 1), ExpireAfter: minutes("ExpireAfter", 120)}
	s.order, s.mostInForce = order.Written, defaultInForce
	if v, ok := p.Setting("MaxCountermeasures"); ok {
		s.mostInForce = r.Number(v, "MaxCountermeasures", defaultInForce, 1, maxInForce)
	}
	if v, ok := p.Setting("RuleOrder"); ok {
		s.order = order.Kind(r.OneOf(v, "RuleOrder", string(s.order), order.Kinds()...))
	}
	if v, ok := p.Setting("RuleDelay"); ok {
		s.delay = order.Duration(r, v, "RuleDelay", 0, MaxDelay)
	}
	return s, r.Finish()
}

// checkAccess obeys "access", which lists the users that a policy is meant for.
func checkAccess(allowed []rule.Value) []rule.Problem {
	if len(allowed) == 0 {
		return nil
	}
	uid := strconv.Itoa(os.Geteuid())
	name := uid
	if me, err := user.LookupId(uid); err == nil {
		name = me.Username
	}
	if slices.ContainsFunc(allowed, func(v rule.Value) bool { return v.Text == name || v.Text == uid }) {
		return nil
	}
	return []rule.Problem{{Place: allowed[0].Place, Problem: "access does not let " + name + " run this policy",
		Remedy: "run it as one of these users, or add " + name}}
}

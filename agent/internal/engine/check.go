package engine

import (
	"errors"
	"io/fs"

	"homeostat/agent/internal/action/methods"
	"homeostat/agent/internal/lang/policy"
	"homeostat/agent/internal/rule"
)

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

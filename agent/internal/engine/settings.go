package engine

import (
	"os"
	"os/user"
	"slices"
	"strconv"
	"time"

	"homeostat/agent/internal/action/alerts"
	"homeostat/agent/internal/engine/lock"
	"homeostat/agent/internal/engine/order"
	"homeostat/agent/internal/rule"
)

// settings are the control variables that the engine itself obeys.
type settings struct {
	common
	dry, verbose bool
	facility     string
	splay, delay time.Duration
	order        order.Kind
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
	s.order = order.Written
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

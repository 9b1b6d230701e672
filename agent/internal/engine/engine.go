// Package engine runs a policy: it takes the rules in order, lets each observe the host, and hands
// their plans to package apply, or only reports them in a dry run.
package engine

import (
	"context"
	"hash/fnv"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"time"

	"homeostat/agent/internal/apply"
	"homeostat/agent/internal/engine/breaker"
	"homeostat/agent/internal/engine/lock"
	"homeostat/agent/internal/engine/order"
	"homeostat/agent/internal/fleet/identity"
	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/host/selection"
	"homeostat/agent/internal/lang/policy"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/runlog"
	"homeostat/agent/internal/runlog/report"
)

// Options are the choices of one run.
type Options struct {
	Dry, Inform, IgnoreLocks, NoSplay bool
	// ShowPrivate reports the diffs of files that others cannot read. It is for a person who asked for a dry run.
	ShowPrivate bool
	// Host is the name from which SplayTime's delay is drawn.
	Host string
	// Order, unless empty, overrides the policy's. Seed decides a random order, delays and timers.
	Order order.Kind
	Seed  uint64
	// Delay, unless nil, overrides the policy's RuleDelay.
	Delay *time.Duration
	// Only, unless nil, names the only rules to run, in the order to run them as far as precedence allows.
	// Modules then run first. Alerts, and the rules inside a method, are not affected.
	// With Order set to Written, they wait for after= but not for classes, as in that order.
	Only []rule.Place
}

// Engine runs policies, one at a time. Close it afterwards.
type Engine struct {
	Options
	Applier *apply.Applier
	// Observe describes the host now. It is asked again after SplayTime's delay.
	Observe func() World
	Printer report.Printer
	Report  *report.Run
	// Warn is told of what the user should know although the run goes on.
	Warn func(message string)
	// Waiting is told of a delay before it begins.
	Waiting func(delay time.Duration)
	// Sandbox is set only on a throwaway view of the host.
	Sandbox *Sandbox
	// Inputs is set while update.conf runs.
	Inputs *rule.Inputs
	// Applying, unless nil, is told of each step before it is applied. acts is true for a command or signal.
	Applying func(of *report.Rule, step report.Step, acts bool)
	// Classes are those that were set when the latest policy ended.
	Classes []string

	locks   *lock.Table
	edition edition
	names   ruleNames
	dryRun  dryRunState
	splayed bool
	servers map[identity.Fingerprint]fileServer
	peers   remoteMethods
	blame   blame
	// responses are the ledger's entries for this run's rules, by their key and culprit. One that the breaker has admitted is here too.
	responses map[[2]string]*responseOfRun
	// shuffles is nil until an order has been drawn.
	shuffles *rand.Rand
}

// Close frees the locks and connections, and clears away what this run and killed ones no longer need.
func (e *Engine) Close() error {
	if e.Applier.Close(); !e.Dry {
		e.Applier.RemoveStaleDrafts()
	}
	e.closeServers()
	if e.locks == nil {
		return nil
	}
	return e.locks.Close()
}

// Run checks a policy and carries it out. If any of the problems is an error, it has changed nothing.
func (e *Engine) Run(ctx context.Context, src *policy.Source) []rule.Problem {
	world := e.Observe()
	problems := slices.DeleteFunc(Check(src, world.Env), func(p rule.Problem) bool { return p.Advice })
	if policy.HasErrors(problems) {
		return problems
	}
	e.edition = edition{path: src.Path(), name: runlog.Edition(src)} // Checking has read the imports, under every guard.
	r, later := e.evaluate(ctx, src, world)
	if r != nil && e.splay(ctx, r.settings) {
		e.blame = blame{}
		r, later = e.evaluate(ctx, src, e.Observe())
	}
	if r != nil {
		// A warning that checking did not give is about this host, such as a file that was not there.
		for _, p := range later {
			if !slices.Contains(problems, p) {
				e.Warn(p.Place.String() + ": " + p.Problem)
			}
		}
		later = nil
		if err := e.breaker().Observe(breaker.EndedIn(r.world.Feed.Feed, r.world.Seen), r.world.Seen); err != nil {
			e.Warn(err.Error())
		}
		r.loadTriggers(src.Path())
		r.loadOutcomes()
		r.noteMethodPeers(r.scope)
		r.all(ctx)
		r.warnOfUninvited()
		r.closeTriggers()
		e.Classes = r.scope.Classes()
	}
	return append(problems, later...)
}

// evaluate returns nil if any of the problems is an error.
func (e *Engine) evaluate(ctx context.Context, src *policy.Source, world World) (*policyRun, []rule.Problem) {
	world.Env.Compile = Compile
	world.Env.Culprit = func(name rule.CulpritVariable, neverBlame []rule.Value) []string {
		if c, err := e.findCulprit(name); err == nil {
			if c, err = e.admitCulprit(ctx, c, neverBlame, false); err == nil {
				return c.Values()
			}
		}
		return nil
	}
	scope, problems := policy.Evaluate(ctx, src, world.Env)
	if policy.HasErrors(problems) {
		return nil, problems
	}
	s, wrong := readSettings(scope)
	if wrong = append(wrong, checkAccess(scope.List("access"))...); len(wrong) > 0 {
		return nil, append(problems, wrong...)
	}
	e.Dry = e.Dry || s.dry && e.Sandbox == nil
	e.Report.Dry = e.Dry
	e.Printer.Verbose = e.Printer.Verbose || s.verbose
	s.inform = s.inform || e.Inform
	return &policyRun{Engine: e, src: src, scope: scope, world: world, settings: s, done: map[*policy.Item]bool{}}, problems
}

// splay waits this host's share of SplayTime, once in a run, and reports whether it did.
func (e *Engine) splay(ctx context.Context, s settings) bool {
	if e.NoSplay || e.Dry || e.splayed || s.splay == 0 {
		return false
	}
	e.splayed = true
	delay := Splay(e.Host, s.splay)
	e.Waiting(delay)
	select {
	case <-time.After(delay):
		return true
	case <-ctx.Done():
		return false
	}
}

// Splay is a delay below limit. It is always the same for one host, and spreads many hosts evenly.
func Splay(host string, limit time.Duration) time.Duration {
	if limit <= 0 {
		return 0
	}
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(host))
	// Multiplying by 2^64 over the golden ratio parts names that differ only in their last digit.
	share := float64((hash.Sum64()*0x9e3779b97f4a7c15)>>11) / (1 << 53)
	return time.Duration(share * float64(limit))
}

func (e *Engine) breaker() breaker.Breaker {
	return breaker.Breaker{Dirs: e.Applier.Dirs, DryRun: e.Dry}
}

// edits implements rule.Host's Edited.
func (r *policyRun) edits(path string) bool {
	if r.edited == nil {
		r.edited = []string{}
		for _, pattern := range r.scope.Edited() {
			paths, _ := selection.Glob(r.Applier.FS, filepath.Clean(pattern)) // The editing rule reports its own trouble.
			for _, found := range paths {
				if e, err := r.Applier.FS.Stat(found); err == nil {
					r.edited = append(r.edited, e.Path)
				}
			}
		}
	}
	return slices.ContainsFunc(r.edited, func(edited string) bool { return safefs.Within(path, edited) })
}

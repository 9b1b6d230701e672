package verify

import (
	"cmp"
	"slices"

	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/runlog/report"
)

const (
	caveat = "This is evidence by trial, for this host's present state and classes. It is not a proof."
	// maxPaths is how many paths a list in the report keeps.
	maxPaths = 100
)

// Report is what the trials showed.
type Report struct {
	Policy string `json:"policy"`
	// Converges is true if there is a FixedPoint, and no rule fails in it.
	Converges  bool `json:"converges"`
	FixedPoint bool `json:"fixed_point"`
	// Runs is how many it took to reach the fixed point, or how many were tried in vain.
	Runs int `json:"run_count"`
	// OutOfRuns is true if the last run allowed still reached a new state. No other order is then tried.
	OutOfRuns bool `json:"out_of_runs"`
	// Unsettled are the sets of rules that never stop making changes.
	Unsettled  []Fault `json:"convergence_faults"`
	Idempotent bool    `json:"idempotent"`
	// Orders counts the different orders that were run, the policy's own among them. It is 0 if no other was tried.
	Orders int `json:"orders"`
	// OrdersOutOfRuns counts those of them that ran out of runs, and so were not compared.
	OrdersOutOfRuns int     `json:"orders_out_of_runs"`
	DependsOnOrder  bool    `json:"depends_on_order"`
	OrderFaults     []Fault `json:"order_faults"`
	// Varying are paths that differ between trials of one order, and so say nothing about order.
	Varying  []string `json:"varying_paths,omitempty"`
	Rules    []*Rule  `json:"rules"`
	Warnings []string `json:"warnings,omitempty"`
	Seed     uint64   `json:"seed"`
	Trials   int      `json:"trials"`
	Caveat   string   `json:"caveat"`
}

// Name tells a reader which rule is meant.
type Name struct {
	rule.Place
	Section string `json:"section"`
	Subject string `json:"subject"`
}

// Rule is what the trials showed of one rule.
type Rule struct {
	Name
	// Repaired is true if it changed a file or ran a command.
	Repaired bool `json:"changed"`
	// Idempotent is nil for a rule that was not carried out. If false, Again says what a repetition did.
	Idempotent *bool  `json:"idempotent"`
	Again      string `json:"again,omitempty"`
	// Failure is why it failed in the last run.
	Failure string `json:"failure,omitempty"`
	// Unverified is why all or a part of it was left out, and Untried why it was never reached.
	Unverified string `json:"unverified,omitempty"`
	Untried    string `json:"untried,omitempty"`
}

// Fault is a set of rules that goes wrong on its own, and no longer does if any one is taken out.
type Fault struct {
	// Rules are empty if the Paths were not traced.
	Rules []Culprit `json:"rules"`
	Paths []string  `json:"paths"`
}

// Culprit is a rule in a Fault, with one of its repairs.
type Culprit struct {
	Name
	Repair string `json:"repair,omitempty"`
}

func newReport(s Setting, base, doubled *trial) *Report {
	r := &Report{
		Policy: s.Policy, FixedPoint: base.settled, Converges: base.settled, Runs: base.needed, OutOfRuns: base.outOfRuns, Idempotent: true,
		OrderFaults: []Fault{}, Rules: []*Rule{}, Seed: s.Seed, Caveat: caveat,
		Warnings: without(slices.Concat(base.layout.Notes, base.runs[0].Warnings), nil),
	}
	byName, tried := map[Name]*Rule{}, map[rule.Place]bool{}
	entry := func(name Name) *Rule {
		if byName[name] == nil {
			byName[name] = &Rule{Name: name}
			r.Rules = append(r.Rules, byName[name])
		}
		return byName[name]
	}
	for _, a := range slices.Concat(base.attempts(), doubled.attempts()) {
		e := entry(Name{a.Place, a.Section, a.Subject})
		e.Repaired = e.Repaired || a.Repair != "" || a.Commanded
		e.Again, e.Unverified = cmp.Or(e.Again, a.Again), cmp.Or(e.Unverified, a.Unverified)
		if e.Idempotent = nil; e.Unverified == "" || e.Repaired {
			e.Idempotent = new(e.Again == "")
		}
		r.Idempotent, tried[a.Place] = r.Idempotent && e.Again == "", true
	}
	for _, ended := range base.runs[len(base.runs)-1].Rules {
		name := Name{ended.Place, ended.Section, ended.Subject}
		if ended.Outcome == report.Failed {
			e := entry(name)
			if e.Failure, r.Converges = ended.Reason, false; !e.Repaired {
				e.Idempotent = nil
			}
		} else if ended.Outcome == report.Skipped && !tried[ended.Place] {
			entry(name).Untried = ended.Reason
		}
	}
	return r
}

// addOrderFaults leaves out the sets that an earlier order has shown.
func (r *Report) addOrderFaults(faults []Fault) {
	for _, fault := range faults {
		if !slices.ContainsFunc(r.OrderFaults, func(known Fault) bool { return len(known.Rules) > 0 && fault.includes(known) }) {
			r.OrderFaults = append(r.OrderFaults, fault)
		}
	}
}

func (r *Report) abridge() {
	r.Varying = r.Varying[:min(len(r.Varying), maxPaths)]
	for _, faults := range [][]Fault{r.Unsettled, r.OrderFaults} {
		for i, fault := range faults {
			faults[i].Paths = fault.Paths[:min(len(fault.Paths), maxPaths)]
		}
	}
}

package verify

import (
	"fmt"
	"strings"

	"homeostat/agent/internal/runlog/page"
)

// String is the report in lines that are safe for a terminal.
func (r *Report) String() string {
	var p writer
	p.Linef("%s", r.convergence())
	if r.OutOfRuns {
		p.Linef("  the runs ran out while it was still making new changes; a higher --max-runs may find one")
		p.faults(r.Unsettled, "still changing")
	} else {
		p.faults(r.Unsettled, "never at rest")
	}
	for _, failed := range r.rulesWith(func(e *Rule) string { return e.Failure }) {
		p.Linef("  fails: %s", failed)
	}
	r.idempotence(&p)
	switch {
	case r.Orders == 0:
		p.Linef("Order: not tried.")
	case r.DependsOnOrder:
		p.Linef("Order: the result depends on it (%s tried).", page.Count(r.Orders, "order"))
	case r.OrdersOutOfRuns > 0:
		p.Linef("Order: undecided (%s tried).", page.Count(r.Orders, "order"))
	case r.Orders == 1:
		p.Linef("Order: no other was found that the policy allows.")
	default:
		p.Linef("Order: the same result in %s.", page.Count(r.Orders, "order"))
	}
	if r.OrdersOutOfRuns > 0 {
		p.Linef("  not compared, since the runs ran out: %s; raise --max-runs", page.Count(r.OrdersOutOfRuns, "order"))
	}
	p.faults(r.OrderFaults, "different in another order")
	if len(r.Varying) > 0 {
		p.Linef("  not compared, since different even in one order: %s", page.Some(r.Varying, 3))
	}
	p.list("Unverified:", r.rulesWith(func(e *Rule) string { return e.Unverified }))
	p.list("Not tried under these classes (-D sets others):", r.rulesWith(func(e *Rule) string { return e.Untried }))
	p.Linef("%s", r.Caveat)
	p.Linef("It took %s, with --seed %d. The host was not changed.", page.Count(r.Trials, "trial"), r.Seed)
	return strings.TrimSuffix(p.String(), "\n")
}

func (r *Report) convergence() string {
	switch {
	case !r.FixedPoint:
		return fmt.Sprintf("Does not converge: no fixed point after %s.", page.Count(r.Runs, "run"))
	case !r.Converges && r.Runs == 0:
		return "Does not converge: nothing changes, but rules fail."
	case !r.Converges:
		return fmt.Sprintf("Does not converge: nothing changes after %s, but rules still fail.", page.Count(r.Runs, "run"))
	case r.Runs == 0:
		return "Converges: the host is at a fixed point already, so no repair was tried."
	}
	return fmt.Sprintf("Converges: a fixed point after %s.", page.Count(r.Runs, "run"))
}

func (r *Report) idempotence(p *writer) {
	var tried, repaired int
	for _, e := range r.Rules {
		if e.Idempotent != nil {
			tried++
		}
		if e.Repaired {
			repaired++
		}
	}
	switch {
	case tried == 0:
		p.Linef("Idempotence: no rule was carried out.")
	case r.Idempotent:
		p.Linef("Idempotent: every rule carried out (%d, of which %d made changes).", tried, repaired)
	}
	p.list("Not idempotent, since a second time changes more:", r.rulesWith(func(e *Rule) string { return e.Again }))
}

// rulesWith has a line for each rule of which there is something to say.
func (r *Report) rulesWith(remark func(*Rule) string) []string {
	var lines []string
	for _, e := range r.Rules {
		if text := remark(e); text != "" {
			lines = append(lines, e.line(text))
		}
	}
	return lines
}

func (n Name) line(remark string) string {
	text := strings.TrimSpace(fmt.Sprintf("%s:%d: %s %s", n.File, n.Line, n.Section, n.Subject))
	if remark == "" {
		return text
	}
	return text + ": " + strings.TrimPrefix(remark, n.Subject+": ")
}

type writer struct{ page.Page }

func (p *writer) list(title string, lines []string) {
	if len(lines) > 0 {
		p.Linef("%s", title)
	}
	for _, line := range lines {
		p.Linef("  %s", line)
	}
}

func (p *writer) faults(faults []Fault, symptom string) {
	for _, fault := range faults {
		if len(fault.Rules) == 0 {
			p.Linef("  %s, and not traced to rules: %s", symptom, page.Some(fault.Paths, 3))
			continue
		}
		p.Linef("  %s: %s, because of %s:", symptom, page.Some(fault.Paths, 3), page.Count(len(fault.Rules), "rule"))
		for _, c := range fault.Rules {
			p.Linef("    %s", c.line(c.Repair))
		}
	}
}

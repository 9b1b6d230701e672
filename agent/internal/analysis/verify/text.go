package verify

import (
	"fmt"
	"strings"

	"homeostat/internal/text/plaintext"
)

// String is the report in lines that are safe for a terminal.
func (r *Report) String() string {
	var p page
	p.add("%s", r.convergence())
	if r.OutOfRuns {
		p.add("  the runs ran out while it was still making new changes; a higher --max-runs may find one")
		p.faults(r.Unsettled, "still changing")
	} else {
		p.faults(r.Unsettled, "never at rest")
	}
	for _, failed := range r.rulesWith(func(e *Rule) string { return e.Failure }) {
		p.add("  fails: %s", failed)
	}
	r.idempotence(&p)
	switch {
	case r.Orders == 0:
		p.add("Order: not tried.")
	case r.DependsOnOrder:
		p.add("Order: the result depends on it (%s tried).", count(r.Orders, "order"))
	case r.OrdersOutOfRuns > 0:
		p.add("Order: undecided (%s tried).", count(r.Orders, "order"))
	case r.Orders == 1:
		p.add("Order: no other was found that the policy allows.")
	default:
		p.add("Order: the same result in %s.", count(r.Orders, "order"))
	}
	if r.OrdersOutOfRuns > 0 {
		p.add("  not compared, since the runs ran out: %s; raise --max-runs", count(r.OrdersOutOfRuns, "order"))
	}
	p.faults(r.OrderFaults, "different in another order")
	if len(r.Varying) > 0 {
		p.add("  not compared, since different even in one order: %s", some(r.Varying))
	}
	p.list("Unverified:", r.rulesWith(func(e *Rule) string { return e.Unverified }))
	p.list("Not tried under these classes (-D sets others):", r.rulesWith(func(e *Rule) string { return e.Untried }))
	p.add("%s", r.Caveat)
	p.add("It took %s, with --seed %d. The host was not changed.", count(r.Trials, "trial"), r.Seed)
	return strings.Join(p, "\n")
}

func (r *Report) convergence() string {
	switch {
	case !r.FixedPoint:
		return fmt.Sprintf("Does not converge: no fixed point after %s.", count(r.Runs, "run"))
	case !r.Converges && r.Runs == 0:
		return "Does not converge: nothing changes, but rules fail."
	case !r.Converges:
		return fmt.Sprintf("Does not converge: nothing changes after %s, but rules still fail.", count(r.Runs, "run"))
	case r.Runs == 0:
		return "Converges: the host is at a fixed point already, so no repair was tried."
	}
	return fmt.Sprintf("Converges: a fixed point after %s.", count(r.Runs, "run"))
}

func (r *Report) idempotence(p *page) {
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
		p.add("Idempotence: no rule was carried out.")
	case r.Idempotent:
		p.add("Idempotent: every rule carried out (%d, of which %d made changes).", tried, repaired)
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

type page []string

func (p *page) add(format string, args ...any) {
	*p = append(*p, plaintext.Safe(fmt.Sprintf(format, args...)))
}

func (p *page) list(title string, lines []string) {
	if len(lines) > 0 {
		p.add("%s", title)
	}
	for _, line := range lines {
		p.add("  %s", line)
	}
}

func (p *page) faults(faults []Fault, symptom string) {
	for _, fault := range faults {
		if len(fault.Rules) == 0 {
			p.add("  %s, and not traced to rules: %s", symptom, some(fault.Paths))
			continue
		}
		p.add("  %s: %s, because of %s:", symptom, some(fault.Paths), count(len(fault.Rules), "rule"))
		for _, c := range fault.Rules {
			p.add("    %s", c.line(c.Repair))
		}
	}
}

func some(paths []string) string {
	const shown = 3
	if len(paths) > shown {
		return strings.Join(paths[:shown], ", ") + " and more"
	}
	return strings.Join(paths, ", ")
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

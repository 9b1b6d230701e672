package evidence

import (
	"fmt"
	"time"

	"homeostat/internal/units"
)

func (p *page) repairs(i *Incident) {
	p.heading("Repairs by envagent in the hour before (`envagent history` has the diffs)")
	if i.EarlierRepairs > 0 {
		p.linef("  (%d earlier)", i.EarlierRepairs)
	}
	for _, r := range i.Repairs {
		what, rule := r.What, r.Rule
		if r.More > 0 {
			what += fmt.Sprintf(", and %d more", r.More)
		}
		if r.Failed {
			what += ", which failed"
		}
		if r.Revision != "" {
			rule += ", " + r.Revision
		}
		p.linef("  %s, %s before  %s (%s)", clock(r.Time), units.FormatDuration(i.Start.Sub(r.Time).Round(time.Second)), what, rule)
	}
}

package agent

import (
	"fmt"
	"slices"
	"strings"

	"homeostat/agent/internal/engine"
	"homeostat/agent/internal/engine/order"
	"homeostat/internal/units"
)

// chooseSeed checks the options about order, and settles the run's seed.
func (r *runner) chooseSeed() error {
	if r.Order != "" && !slices.Contains(order.Kinds(), r.Order) {
		return fmt.Errorf("the order cannot be %q; use one of %s", r.Order, strings.Join(order.Kinds(), ", "))
	}
	if r.Delay != nil && *r.Delay > engine.MaxDelay {
		return fmt.Errorf("the delay before a rule can be %s at most; for longer, give the rule every= and jitter=",
			units.FormatDuration(engine.MaxDelay))
	}
	if r.report.Seed = order.NewSeed(); r.Seed != nil {
		r.report.Seed = *r.Seed
	}
	return nil
}

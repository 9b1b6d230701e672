package verify

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	"homeostat/agent/internal/engine"
	"homeostat/agent/internal/rule"
)

// Options say what to try, and how hard.
type Options struct {
	Setting
	// MaxRuns is how many runs may make changes, at least 1. Orders is how many other orders to try.
	MaxRuns, Orders int
	// Progress is told what is tried next.
	Progress func(message string)
}

type verifier struct {
	Options
	trials int
}

// Verify tries a policy, and changes nothing on the host. It fails where it cannot isolate a trial.
func Verify(ctx context.Context, o Options) (*Report, error) {
	v := &verifier{Options: o}
	v.Progress("running the policy until nothing changes")
	base, err := v.try(ctx, job{}, v.MaxRuns)
	if err != nil {
		return nil, err
	}
	v.Progress("running each rule twice")
	doubled, err := v.try(ctx, job{Twice: true}, max(base.needed-1, 1))
	if err != nil {
		return nil, err
	}
	r := newReport(v.Setting, base, doubled)
	if r.Unsettled, err = v.blameUnsettled(ctx, base); err != nil {
		return nil, err
	}
	if err := v.tryOrders(ctx, base, r); err != nil {
		return nil, err
	}
	r.Trials = v.trials
	r.abridge()
	return r, nil
}

func only(rules []rule.Place) job { return job{Only: rules, Chosen: true} }

func replay(rules []rule.Place) job { return job{Only: rules, Chosen: true, Replay: true} }

func (v *verifier) blameUnsettled(ctx context.Context, base *trial) ([]Fault, error) {
	if !base.settled {
		v.Progress("looking for the rules that keep it from converging")
	}
	return blame(base.stillChanging(), base.order(), base.attempts(), func(rules []rule.Place) ([]string, []*engine.Attempt, error) {
		t, err := v.try(ctx, replay(rules), v.MaxRuns)
		if err != nil {
			return nil, nil, err
		}
		return t.stillChanging(), t.attempts(), nil
	})
}

// tryOrders compares the policy's own order with its reverse, which turns every pair of rules that is
// free to turn, and with random orders.
func (v *verifier) tryOrders(ctx context.Context, base *trial, r *Report) error {
	if v.Orders == 0 || base.outOfRuns {
		return nil
	}
	reversed := everyRule(base)
	slices.Reverse(reversed)
	if len(reversed) < 2 {
		r.Orders = 1
		return nil
	}
	v.Progress("trying other orders")
	own, limit := base, v.MaxRuns
	if !base.settled {
		limit = 1 // With no fixed point to compare, two runs stand for it.
		var err error
		if own, err = v.try(ctx, job{}, limit); err != nil {
			return err
		}
	}
	var known []string
	seen := map[string]bool{fmt.Sprint(own.order()): true}
	unfinished := map[string]bool{}
	random := rand.New(rand.NewPCG(v.Seed, 0))
	next := only(reversed)
	for range v.Orders {
		other, err := v.try(ctx, next, limit)
		if err != nil {
			return err
		}
		next, seen[fmt.Sprint(other.order())] = job{Shuffle: random.Uint64() | 1}, true
		if base.settled && other.outOfRuns { // Where it would have ended is not known.
			unfinished[fmt.Sprint(other.order())] = true
			continue
		}
		if len(without(own.differences(other), known)) == 0 {
			continue
		}
		control, err := v.try(ctx, job{}, limit)
		if err != nil {
			return err
		}
		r.Varying = without(slices.Concat(r.Varying, own.differences(control)), nil)
		paths := without(own.differences(other), slices.Concat(known, r.Varying))
		faults, err := v.blameOrder(ctx, paths, own, other, limit)
		if err != nil {
			return err
		}
		known = slices.Concat(known, paths, r.Varying)
		r.addOrderFaults(faults)
	}
	r.Orders, r.OrdersOutOfRuns, r.DependsOnOrder = len(seen), len(unfinished), len(r.OrderFaults) > 0
	return nil
}

// everyRule adds the rules that were never reached, since in another order they may be.
func everyRule(t *trial) []rule.Place {
	var reported []rule.Place
	for _, r := range t.runs[0].Rules {
		reported = append(reported, r.Place)
	}
	return union(t.order(), reported)
}

func (v *verifier) blameOrder(ctx context.Context, paths []string, own, other *trial, limit int) ([]Fault, error) {
	first, second := union(own.order(), other.order()), union(other.order(), own.order())
	return blame(paths, first, slices.Concat(own.attempts(), other.attempts()), func(rules []rule.Place) ([]string, []*engine.Attempt, error) {
		turned := among(second, rules)
		if slices.Equal(rules, turned) {
			return nil, nil, nil
		}
		a, err := v.try(ctx, replay(rules), limit)
		if err != nil {
			return nil, nil, err
		}
		b, err := v.try(ctx, only(turned), limit)
		if err != nil {
			return nil, nil, err
		}
		if own.settled && (a.outOfRuns || b.outOfRuns) {
			return nil, nil, nil
		}
		return a.differences(b), slices.Concat(b.attempts(), a.attempts()), nil
	})
}

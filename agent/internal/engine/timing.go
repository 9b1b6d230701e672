package engine

import (
	"context"
	"math/rand/v2"
	"path/filepath"
	"time"

	"homeostat/agent/internal/engine/order"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/state"
)

// MaxDelay bounds RuleDelay, since a rule holds its lock while it waits.
const MaxDelay = 10 * time.Minute

// shuffler returns the draws for random orders. Each policy of a run goes on where the one before stopped.
func (e *Engine) shuffler() *rand.Rand {
	if e.shuffles == nil {
		e.shuffles = order.Rand(e.Seed, "order")
	}
	return e.shuffles
}

// randomDelay waits for a random time before a rule, if it is asked to.
func (t *ruleRun) randomDelay(ctx context.Context) {
	r := t.run
	limit := r.settings.delay
	if r.Delay != nil {
		limit = *r.Delay
	} else if r.IgnoreLocks {
		return
	}
	if limit <= 0 || r.Dry || t.rule.Section.Is(rule.Messages) {
		return
	}
	select {
	case <-time.After(time.Duration(order.Rand(r.Seed, "delay "+t.name).Int64N(int64(limit)))):
	case <-ctx.Done():
	}
}

// whenDue calls act if the rule's at=, every= or spread= leaves it something to do, and then moves its
// timer on. It reports whether it did. The caller holds the rule's lock.
func (t *ruleRun) whenDue(ctx context.Context, act func()) (acted bool) {
	r, timing := t.run, t.options.timing
	if timing == (order.Timing{}) || r.IgnoreLocks {
		return t.afterDelay(ctx, act)
	}
	timers, now := order.Timers{Dirs: r.Applier.Dirs, Warn: r.Warn}, r.Applier.Now()
	random := order.Rand(r.Seed, "timer "+t.name)
	store := func(timer order.Timer) error {
		if r.Dry {
			return nil
		}
		if !acted && !timer.Due.After(now) { // This run is about to see to it, and needs no other.
			return timers.Put(t.name, timer, now)
		}
		path, _ := filepath.Abs(r.Report.Policy) // Without it, no scheduler is woken.
		var unlocked time.Time
		if wait := t.options.limits.IfElapsed; acted && wait > 0 {
			unlocked = r.Applier.Now().Add(wait + time.Second) // The lock is released after this.
		}
		return timers.Put(t.name, timing.Alarm(timer, state.PolicyID(path), unlocked), now)
	}
	old, err := timers.Get(t.name)
	timer := timing.Current(old, now, random)
	if err == nil && timer != old {
		err = store(timer)
	}
	if err != nil {
		t.submit(ctx, plan.Step{Object: t.rule.Subject.Text, Err: err})
		return false
	}
	piece := timing.Piece(timer, now)
	if piece.Share() == 0 {
		t.skipped, t.quiet = "not due until "+timer.Due.Local().Format(time.DateTime), true
		if timing.Spreads() {
			t.skipped = "its next piece is not due yet"
		}
		return false
	}
	if piece.Share() < 1 {
		t.piece, t.record.Share = piece.Holds, piece.Share()
	}
	// A piece with a failure is taken again, so that no file is left out.
	if acted = t.afterDelay(ctx, act); ctx.Err() == nil && !t.heldBack && (t.failures == 0 || !timing.Spreads()) {
		if t.piece != nil && piece.IsLast() {
			t.record.RoundBegan = timer.Base
		}
		t.submit(ctx, plan.Step{Object: t.rule.Subject.Text, Err: store(timing.Advance(timer, now, random))})
	}
	return acted
}

// afterDelay calls act after the rule's delay, unless the run is interrupted.
func (t *ruleRun) afterDelay(ctx context.Context, act func()) bool {
	if t.randomDelay(ctx); ctx.Err() != nil {
		t.skipped, t.quiet = interrupted, true
		return false
	}
	act()
	return true
}

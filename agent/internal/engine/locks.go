package engine

import (
	"context"
	"strings"
	"time"

	"homeostat/agent/internal/engine/lock"
	"homeostat/agent/internal/rule"
)

// edition is the policy that is running, as the locks know it.
type edition struct {
	path, name string
	noted      bool
	// since is when the policy last changed, once noted.
	since time.Time
}

// acquire takes a lock. With IgnoreLocks it is always given.
func (e *Engine) acquire(ctx context.Context, name string, limits lock.Limits) (lock.Lock, error) {
	if e.IgnoreLocks {
		return lock.Lock{}, nil
	}
	if err := e.openLocks(); err != nil {
		return lock.Lock{}, err
	}
	return e.locks.Acquire(ctx, name, limits)
}

func (e *Engine) openLocks() (err error) {
	if e.locks == nil {
		if e.locks, err = lock.Open(e.Applier.Dirs, lock.Options{DryRun: e.Dry, Now: e.Applier.Now, Warn: e.Warn}); err != nil {
			return err
		}
	}
	e.locks.DryRun = e.Dry // The run may have turned dry since update.conf opened them.
	if !e.edition.noted {
		e.edition.since, err = e.locks.Revise(e.edition.path, e.edition.name)
		e.edition.noted = err == nil
	}
	return err
}

// acquireForRule takes the lock of a rule with this name.
func (e *Engine) acquireForRule(ctx context.Context, r rule.Rule, name string, limits lock.Limits) (lock.Lock, error) {
	// Another edition may have undone what the rule saw to, and going back must not wait for IfElapsed.
	if r.Section.Idempotent && !e.IgnoreLocks {
		if err := e.openLocks(); err != nil {
			return lock.Lock{}, err
		}
		limits.Since = e.edition.since
	}
	return e.acquire(ctx, name+objectsFromHost(r), limits)
}

// objectsFromHost returns what a rule's name leaves out of the paths or names that it acts on, since work on one
// object says nothing of another. A command or message with a reading in it stays one rule, or no lock would hold it.
func objectsFromHost(r rule.Rule) string {
	if !r.Section.Is(rule.Names, rule.Paths, rule.Links, rule.EditBlocks) {
		return ""
	}
	values := []rule.Value{r.Subject, r.Target}
	for _, option := range r.Options {
		if option.Name == "destination" {
			values = append(values, option.Value)
		}
	}
	var objects strings.Builder
	for _, v := range values {
		if len(v.Data) > 0 {
			objects.WriteString("\x00" + v.Text)
		}
	}
	return objects.String()
}

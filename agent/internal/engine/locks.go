package engine

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"strconv"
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

// ruleNames gives each rule the name under which its lock and its count in the circuit breaker are kept. A name comes
// from what the rule says, not from where it stands, so it survives edits to the rest of the policy.
// Values from the host are left out, since they vary from run to run.
type ruleNames struct {
	// seen tells apart the rules of one run that say the same.
	seen map[[sha256.Size]byte]int
	text []byte
}

func (n *ruleNames) next(r rule.Rule) string {
	n.text = append(n.text[:0], r.Section.String()...)
	n.add(r.Subject, r.Target)
	if r.Restart != nil {
		n.add(*r.Restart)
	}
	n.text = strconv.AppendBool(strconv.AppendBool(n.text, r.Children), r.Force)
	n.add(r.Arguments...)
	for _, option := range r.Options {
		n.add(rule.Value{Text: option.Name}, option.Value)
	}
	n.addEdits(r.Edits)
	sum := sha256.Sum256(n.text)
	if n.seen == nil {
		n.seen = map[[sha256.Size]byte]int{}
	}
	n.seen[sum]++
	return hex.EncodeToString(sum[:12]) + "." + strconv.Itoa(n.seen[sum])
}

func (n *ruleNames) addEdits(edits []rule.Edit) {
	for _, edit := range edits {
		n.add(rule.Value{Text: edit.Command})
		n.add(edit.Arguments...)
		n.addEdits(edit.Body)
	}
}

func (n *ruleNames) add(values ...rule.Value) {
	for _, v := range values {
		from := 0
		for _, data := range v.Data {
			n.text = append(append(n.text, v.Text[from:max(from, data.Start)]...), 1)
			from = data.End
		}
		n.text = append(append(n.text, v.Text[from:]...), 0)
	}
}

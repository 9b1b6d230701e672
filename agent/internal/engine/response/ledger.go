// Package response keeps the ledger of countermeasures: how each is to be taken back and when, and what came of it.
// An entry stands alone, so it outlasts the agent that made it, a reboot, and any change to the policy.
package response

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"homeostat/agent/internal/engine/culprit"
	"homeostat/agent/internal/host/proctable"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/state"
	"homeostat/internal/exchange/repairs"
	"homeostat/internal/state/statedir"
	"homeostat/internal/state/statefile"
)

const (
	// maxClosed is how many entries are kept once nothing more is to happen to them.
	maxClosed = 500
	// An undo that fails is tried again after firstRetry, and then ever less often, for about a day.
	firstRetry, longestRetry = 30 * time.Second, time.Hour
	maxTries                 = 30
	// An attempt whose agent was killed is repeated at once, but only so often, in case the undo is what kills it.
	promptTries = 5
)

// Response is one rule's countermeasure in one run.
type Response struct {
	repairs.Action
	ID int `json:"id"`
	// Run is when its run started, and Policy tells its policy or method from all others.
	Run    time.Time  `json:"run"`
	Policy string     `json:"policy"`
	Place  rule.Place `json:"place"`
	// Key and CulpritID are those that the circuit breaker knows it by.
	Key       string `json:"key"`
	CulpritID string `json:"culprit_id,omitempty"`
	// Culprits are handed to the rules that follow its outcome.
	Culprits map[rule.CulpritVariable]culprit.Culprit `json:"culprits,omitempty"`
	// Watched are the daemon's classes that must end for it to have worked. With none, it has no outcome.
	Watched []string `json:"watched,omitempty"`
	Cured   []string `json:"cured,omitempty"`
	Uncured []string `json:"uncured,omitempty"`
	// Told is true once a run has had the classes of its outcome, and Over once the trouble has ended, however late.
	Told bool `json:"told,omitempty"`
	Over bool `json:"over,omitempty"`
	// Undo is empty unless it is in force.
	Undo []plan.Undo `json:"undo,omitempty"`
	// Unlocked is when its rule's lock lets that act again.
	Unlocked time.Time `json:"unlocked,omitzero"`
	// Tries counts the attempts to take it back. Agent is at the latest, in Boot, and Retry is the time of the next.
	Tries int          `json:"tries,omitempty"`
	Agent proctable.ID `json:"agent,omitzero"`
	Boot  string       `json:"boot,omitempty"`
	Retry time.Time    `json:"retry,omitzero"`
}

// InForce reports whether it is still to be taken back.
func (r *Response) InForce() bool { return len(r.Undo) > 0 }

// Due is also true once the clock has been set back to before it was made, or it could last for years.
func (r *Response) Due(now time.Time) bool {
	killed := r.Agent != proctable.ID{} && r.Tries <= promptTries && !proctable.Running(r.Agent)
	return r.InForce() && (!now.Before(r.Until) || r.Time.Sub(now) > time.Minute) && (killed || !now.Before(r.Retry) || r.Retry.Sub(now) > longestRetry)
}

// Lapsed reports whether it is in force only on paper, since a reboot or the end of its processes has undone it.
func (r *Response) Lapsed(boot string) bool {
	return r.InForce() && !slices.ContainsFunc(r.Undo, func(u plan.Undo) bool { return !u.Lapsed(boot) })
}

func (r *Response) holds(undo plan.Undo) bool { return slices.ContainsFunc(r.Undo, sameAs(undo)) }

// sameAs tells the undos that restore the same thing.
func sameAs(undo plan.Undo) func(plan.Undo) bool {
	return func(u plan.Undo) bool { return u.Key == undo.Key && u.Boot == undo.Boot }
}

func (r *Response) claimed(boot string) bool { return r.Boot == boot && proctable.Running(r.Agent) }

func (r *Response) closed() bool {
	return !r.InForce() && !r.watching() && (r.Outcome != repairs.Uncured || r.Over) && (r.Outcome != repairs.Cured || r.Told || len(r.Cured) == 0)
}

// Ledger is shared by all the agents of a host.
type Ledger struct {
	Dirs statedir.Dirs
	// Boot is the present one. Only Record and Claim need it.
	Boot string
}

type content struct {
	// LastID never falls, so that a number that someone has read names nothing else later.
	LastID    int        `json:"last_id"`
	Responses []Response `json:"responses"`
}

func (c *content) find(id int) *Response {
	for i := range c.Responses {
		if c.Responses[i].ID == id {
			return &c.Responses[i]
		}
	}
	return new(Response)
}

func (l Ledger) file() state.File[content] {
	return state.File[content]{Dirs: l.Dirs, Name: "countermeasures.json", Version: 1, MaxBytes: 32 << 20}
}

// Path is where it lies.
func (l Ledger) Path() string { return l.file().Path() }

// List returns the entries, oldest first.
func (l Ledger) List() ([]Response, error) {
	c, err := l.file().Load()
	if errors.Is(err, statefile.ErrDamaged) {
		err = fmt.Errorf("%w, so countermeasures that were in force are not taken back; envagent history shows what was done", err)
	}
	return c.Responses, err
}

// update stores a change durably, and tells the daemon.
func (l Ledger) update(change func(*content) error) error {
	return l.file().Update(func(c content) (content, error) {
		if err := change(&c); err != nil {
			return c, err
		}
		var told []repairs.Action
		closed := 0
		for i := len(c.Responses) - 1; i >= 0; i-- {
			r := &c.Responses[i]
			if len(r.Watched) > 0 {
				told = append(told, r.Action)
			}
			if r.closed() {
				if r.Culprits, closed = nil, closed+1; closed > maxClosed {
					c.Responses = slices.Delete(c.Responses, i, i+1)
				}
			}
		}
		slices.Reverse(told)
		_ = repairs.PublishActions(l.Dirs.Run, told) // The next change publishes it all again, and no undo may depend on the daemon.
		return c, nil
	})
}

// ErrFull means that as many countermeasures are in force as are allowed.
var ErrFull = errors.New("as many countermeasures are in force as MaxCountermeasures allows; envagent pause lists them")

// HasRoom reports whether a rule may put another countermeasure in force. Renewing its own takes no room. One that failed
// counts, once for all its attempts, since a part of it may have been made.
func HasRoom(all []Response, key, culpritID string, most int) bool {
	others := map[[2]string]bool{}
	for _, r := range all {
		if r.InForce() && (r.Key != key || r.CulpritID != culpritID) {
			others[[2]string{r.Key, r.CulpritID}] = true
		}
	}
	return len(others) < most
}

// Record notes a countermeasure and how to take it back, before it is made. If r has an ID, it adds to that entry.
// most is how many may be in force.
func (l Ledger) Record(r Response, most int) (id int, err error) {
	err = l.update(func(c *content) error {
		if r.ID == 0 && r.InForce() && !HasRoom(c.Responses, r.Key, r.CulpritID, most) {
			return ErrFull
		}
		if err := c.inherit(r.Undo, l.Boot); err != nil {
			return err
		}
		if r.ID == 0 {
			r.ID = c.renewed(r)
		}
		if r.ID == 0 {
			c.LastID++
			r.ID, c.Responses = c.LastID, append(c.Responses, r)
			c.Responses[len(c.Responses)-1].ID = r.ID
			return nil
		}
		entry := c.find(r.ID)
		entry.Restarts = entry.Restarts || r.Restarts
		for _, undo := range r.Undo {
			if entry.Until, entry.Tries, entry.Retry = r.Until, 0, (time.Time{}); !entry.holds(undo) {
				entry.Undo = append(entry.Undo, undo)
			}
		}
		return nil
	})
	return r.ID, err
}

// inherit gives each undo the commands of an earlier one for the same thing, which alone knows what was there at first.
func (c *content) inherit(undos []plan.Undo, boot string) error {
	for _, earlier := range c.Responses {
		for _, old := range earlier.Undo {
			i := slices.IndexFunc(undos, sameAs(old))
			if i >= 0 && earlier.claimed(boot) {
				return errors.New("another agent is just taking the same countermeasure back")
			} else if i >= 0 {
				undos[i] = old
			}
		}
	}
	return nil
}

// renewed returns the entry that a rule's further run only prolongs, or 0.
func (c *content) renewed(r Response) int {
	for _, old := range c.Responses {
		if old.Key == r.Key && old.CulpritID == r.CulpritID && old.Outcome == "" && (old.watching() || old.InForce() && len(r.Watched) == 0) {
			return old.ID
		}
	}
	return 0
}

// Finish says what was done in the end. A failure counts only for an entry that the run which started then has made.
func (l Ledger) Finish(id int, run time.Time, what string, failed bool) error {
	return l.update(func(c *content) error {
		if r := c.find(id); r.Run.Equal(run) {
			if r.What = what; failed {
				r.Outcome = repairs.Failed
			} else if r.Outcome == repairs.Failed { // A later member of its list has worked.
				r.Outcome = ""
			}
		}
		return nil
	})
}

// Claim reserves an entry for this process to take back, and returns what Undos does. ok is false if another agent is at
// it, or has been.
func (l Ledger) Claim(seen Response, now time.Time) (undos []plan.Undo, ok bool, err error) {
	err = l.update(func(c *content) error {
		r := c.find(seen.ID)
		if ok = r.InForce() && r.Tries == seen.Tries && r.Until.Equal(seen.Until) && !r.claimed(l.Boot); ok {
			r.Agent, r.Boot, r.Retry = proctable.Self(), l.Boot, now.Add(min(firstRetry<<min(max(r.Tries, 0), 10), longestRetry))
			r.Tries++
			undos = Undos(c.Responses, *r)
		}
		return nil
	})
	return undos, ok, err
}

// Undos returns those of an entry, the latest first, but for what another of all still needs. An attempt that failed
// does not prolong one that worked.
func Undos(all []Response, r Response) (undos []plan.Undo) {
	for _, undo := range slices.Backward(r.Undo) {
		if !slices.ContainsFunc(all, func(other Response) bool {
			return other.ID != r.ID && other.holds(undo) && other.Tries == 0 && (other.Outcome != repairs.Failed || r.Outcome == repairs.Failed)
		}) {
			undos = append(undos, undo)
		}
	}
	return undos
}

// Release ends a Claim. Only the undos that failed are left to try again, and gaveUp is true if they have had their last try.
func (l Ledger) Release(id int, failed []plan.Undo, now time.Time) (gaveUp bool, err error) {
	err = l.update(func(c *content) error {
		r := c.find(id)
		r.Agent, r.Boot = proctable.ID{}, ""
		if r.Undo = slices.DeleteFunc(r.Undo, func(u plan.Undo) bool { return !slices.ContainsFunc(failed, sameAs(u)) }); !r.InForce() {
			r.Undone = now
		}
		if gaveUp = r.InForce() && r.Tries >= maxTries; gaveUp || !r.InForce() {
			r.Undo, r.Retry = nil, time.Time{}
		}
		return nil
	})
	return gaveUp, err
}

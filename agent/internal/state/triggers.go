package state

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"homeostat/agent/internal/host/proctable"
	"homeostat/internal/state/statedir"
	"homeostat/internal/state/statefile"
)

// triggerLife bounds the wait for a rule that has left the policy, or whose guard never holds again.
const triggerLife = 31 * 24 * time.Hour

// RuleKey names a rule in a way that survives edits to the rest of its policy.
type RuleKey struct {
	Policy  string `json:"policy"`
	Section string `json:"section"`
	// Subject is as written, and Guard as expanded.
	Subject string `json:"subject"`
	Guard   string `json:"guard"`
	// Member tells apart the rules that a list gives. It is empty for all of them.
	Member string `json:"member,omitempty"`
}

// Trigger is a pending run of a rule that should have followed a repair, but was held back or failed. The repair is
// made only once, so the class that announced it will not be set again.
type Trigger struct {
	RuleKey
	// Classes are those of its guard that repairs had set.
	Classes []string  `json:"classes"`
	Since   time.Time `json:"since"`
	// Line is where the rule stood, by which it is known again after its subject has been corrected.
	Line int `json:"line,omitempty"`
	// Started is true if the rule's command has been left in the background, and is not yet known to have worked.
	Started bool `json:"started,omitempty"`
	// Agent, unless zero, stored the trigger before making the repair, in case it should be killed. Other agents
	// leave the trigger alone while that process runs.
	Agent proctable.ID `json:"agent,omitzero"`
}

func triggersFile(dirs statedir.Dirs) File[[]Trigger] {
	return File[[]Trigger]{Dirs: dirs, Name: "owed.json", Version: 1, MaxBytes: 4 << 20}
}

func (t Trigger) expired(now time.Time) bool { return now.Sub(t.Since).Abs() > triggerLife }

// PendingTriggers writes nothing. Its error deserves a warning.
func PendingTriggers(dirs statedir.Dirs, now time.Time) ([]Trigger, error) {
	pending, err := triggersFile(dirs).Load()
	if errors.Is(err, statefile.ErrDamaged) {
		err = fmt.Errorf("%w, so rules that were waiting to follow a repair are forgotten", err)
	}
	return slices.DeleteFunc(pending, func(t Trigger) bool { return t.expired(now) }), err
}

// UpdateTriggers removes those that are done, and adds the new. One that another agent has renewed meanwhile stays.
func UpdateTriggers(dirs statedir.Dirs, done, added []Trigger, now time.Time) error {
	return triggersFile(dirs).Update(func(pending []Trigger) ([]Trigger, error) {
		pending = slices.DeleteFunc(pending, func(t Trigger) bool {
			same := func(other Trigger) bool { return other.RuleKey == t.RuleKey && other.Agent == t.Agent }
			return t.expired(now) || slices.ContainsFunc(added, same) ||
				slices.ContainsFunc(done, func(d Trigger) bool { return same(d) && d.Since.Equal(t.Since) })
		})
		return append(append([]Trigger{}, pending...), added...), nil // Null would be read as damage.
	})
}

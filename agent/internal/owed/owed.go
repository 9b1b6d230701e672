// Package owed remembers the rules that a repair called for, but that were held back or failed. The repair is made
// only once, so the class that announced it will not be set again.
package owed

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"homeostat/agent/internal/host/proctable"
	"homeostat/agent/internal/statefile"
	"homeostat/internal/statedir"
)

// life bounds the debt of a rule that has left the policy, or whose guard never holds again.
const life = 31 * 24 * time.Hour

// Rule says which rule is owed, in words that survive edits to the rest of its policy.
type Rule struct {
	Policy  string `json:"policy"`
	Section string `json:"section"`
	// Subject is as written, and Guard as expanded.
	Subject string `json:"subject"`
	Guard   string `json:"guard"`
	// Member tells apart the rules that a list gives. It is empty if all are owed.
	Member string `json:"member,omitempty"`
}

// Debt is one run of a rule.
type Debt struct {
	Rule
	// Classes are those of its guard that repairs had set.
	Classes []string  `json:"classes"`
	Since   time.Time `json:"since"`
	// Line is where the rule stood, by which it is known again after its subject has been corrected.
	Line int `json:"line,omitempty"`
	// Agent, unless zero, noted the debt before making the repair, in case it should be killed. While that
	// process runs, the debt is its own.
	Agent proctable.ID `json:"agent,omitzero"`
}

func file(dirs statedir.Dirs) statefile.File[[]Debt] {
	return statefile.File[[]Debt]{Dirs: dirs, Name: "owed.json", Version: 1, MaxBytes: 4 << 20}
}

// Read returns the debts, and writes nothing. Its error deserves a warning.
func Read(dirs statedir.Dirs, now time.Time) ([]Debt, error) {
	debts, err := file(dirs).Read()
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = nil
	case errors.Is(err, statefile.ErrDamaged):
		err = fmt.Errorf("%w, so rules that were waiting to follow a repair are forgotten", err)
	}
	return slices.DeleteFunc(debts, func(d Debt) bool { return now.Sub(d.Since).Abs() > life }), err
}

// Update removes the paid debts and adds the new. One that another agent has renewed meanwhile stays.
func Update(dirs statedir.Dirs, paid, added []Debt, now time.Time) error {
	unlock, err := file(dirs).Lock()
	if err != nil {
		return err
	}
	defer unlock()
	debts, err := Read(dirs, now)
	if err != nil && !errors.Is(err, statefile.ErrDamaged) {
		return err
	}
	debts = slices.DeleteFunc(debts, func(d Debt) bool {
		return slices.ContainsFunc(paid, func(p Debt) bool { return p.Rule == d.Rule && p.Agent == d.Agent && p.Since.Equal(d.Since) }) ||
			slices.ContainsFunc(added, func(a Debt) bool { return a.Rule == d.Rule && a.Agent == d.Agent })
	})
	return file(dirs).Write(append(append([]Debt{}, debts...), added...))
}

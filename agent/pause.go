package agent

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"homeostat/agent/internal/engine/breaker"
	"homeostat/agent/internal/engine/response"
	"homeostat/agent/internal/runlog/page"
	"homeostat/agent/internal/state"
	"homeostat/internal/state/statedir"
	"homeostat/internal/state/statefile"
	"homeostat/internal/text/plaintext"
)

// Pause makes every run dry from now until the given time, in place of any earlier pause.
func Pause(dirs statedir.Dirs, now, until time.Time, reason, by string) error {
	return state.BeginPause(dirs, state.Pause{Since: now, Until: until, Reason: reason, By: by})
}

// Resume ends a pause.
func Resume(dirs statedir.Dirs) error { return state.EndPause(dirs) }

// SuspendedRule is a countermeasure that ran too often.
type SuspendedRule struct {
	Rule  string    `json:"rule"`
	Since time.Time `json:"since"`
}

// ResumeRules lets the suspended rules act again, and returns them.
func ResumeRules(dirs statedir.Dirs) ([]SuspendedRule, error) {
	entries, err := breaker.Breaker{Dirs: dirs}.Resume()
	return suspendedRules(entries), err
}

func suspendedRules(entries []breaker.Entry) []SuspendedRule {
	rules := make([]SuspendedRule, len(entries))
	for i, entry := range entries {
		rules[i] = SuspendedRule{Rule: entry.Name, Since: entry.Suspended}
	}
	return rules
}

// PauseStatus is all that holds the agent back until someone says otherwise.
type PauseStatus struct {
	Paused    bool            `json:"paused"`
	Since     time.Time       `json:"since,omitzero"`
	Until     time.Time       `json:"until,omitzero"`
	Reason    string          `json:"reason,omitempty"`
	By        string          `json:"by,omitempty"`
	Suspended []SuspendedRule `json:"suspended"`
	// InForce are the countermeasures that are still to be taken back.
	InForce []Countermeasure `json:"in_force"`
}

// PauseStatusAt reads the status, and writes nothing.
func PauseStatusAt(dirs statedir.Dirs, now time.Time) (PauseStatus, error) {
	p, paused, pauseErr := state.CurrentPause(dirs, now)
	entries, err := breaker.Breaker{Dirs: dirs}.Suspended()
	status := PauseStatus{Paused: paused, Since: p.Since, Until: p.Until, Reason: p.Reason, By: p.By, Suspended: suspendedRules(entries)}
	all, ledgerErr := response.Ledger{Dirs: dirs}.List()
	status.InForce = countermeasures(all, (*response.Response).InForce)
	if failure := cmp.Or(pauseErr, ledgerErr); failure != nil {
		return status, failure
	}
	if errors.Is(err, statefile.ErrDamaged) {
		err = fmt.Errorf("%w; the next run replaces it", err)
	}
	return status, err
}

// String is the status in lines that are safe for a terminal.
func (s PauseStatus) String() string {
	lines := []string{"not paused"}
	if s.Paused {
		lines[0] = state.Pause{Until: s.Until, Reason: s.Reason, By: s.By}.String()
	}
	for _, r := range s.Suspended {
		lines = append(lines, "suspended since "+r.Since.Local().Format("2006-01-02 15:04")+": "+plaintext.Safe(r.Rule))
	}
	for _, c := range s.InForce {
		line := fmt.Sprintf("countermeasure %d, since %s: %s", c.ID, page.Moment(c.Time), c.Text(time.Local))
		if c.Tries > 0 {
			line += "; " + page.Count(c.Tries, "attempt") + " to take it back did not succeed"
		}
		lines = append(lines, plaintext.Safe(line))
	}
	return strings.Join(lines, "\n")
}

//go:build e2e && linux

package fleet_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// The types here are the parts of the commands' JSON that the scenes read.

type run struct {
	Sequence int
	Started  time.Time
	Policy   string
	Ending   string
	Defined  []string
	Revision struct {
		Commit   string
		Modified bool
	}
	Counts  struct{ Kept, Repaired, Skipped, Failed int }
	Repairs []change
}

type change struct {
	Host, Section, Object string
	Time                  time.Time
}

type standing struct {
	Name                  string `json:"host"`
	State, Fingerprint    string
	Conditions, Anomalies []string
	Run                   run
	Lost                  int
}

type rolloutStatus struct {
	State, Reason string
	Step          int
	NotUndone     []change `json:"not_undone"`
	Revisited     []change
	Returning     []string
	Waiting       []struct{ Host, Reason string }
}

func (s *site) standings(t *testing.T) []standing {
	t.Helper()
	return ask[struct{ Hosts []standing }](t, s.hub, "fleet").Hosts
}

func (s *site) standing(t *testing.T, name string) standing {
	t.Helper()
	all := s.standings(t)
	i := slices.IndexFunc(all, func(h standing) bool { return h.Name == name })
	require.NotEqual(t, -1, i, "the hub does not list %s", name)
	return all[i]
}

// runs is a host's own history.
func (h *host) runs(t *testing.T) []run {
	t.Helper()
	return ask[struct{ Runs []run }](t, h, "history", "--all").Runs
}

// reported is what the hub has of a host's history.
func (s *site) reported(t *testing.T, name string) []run {
	t.Helper()
	return ask[struct{ Runs []run }](t, s.hub, "fleet", "history", name, "--all").Runs
}

func (s *site) rollout(t *testing.T) rolloutStatus {
	t.Helper()
	return ask[rolloutStatus](t, s.hub, "fleet", "rollout", "status")
}

// withoutCommands blanks the text of commands, since a host keeps their arguments to itself.
func withoutCommands(runs []run) []run {
	for _, r := range runs {
		for i := range r.Repairs {
			if r.Repairs[i].Section == "shellcommands" {
				r.Repairs[i].Object = ""
			}
		}
	}
	return runs
}

// firstRun returns the earliest run of a revision, if there is one.
func firstRun(runs []run, of revision) (run, bool) {
	i := slices.IndexFunc(runs, func(r run) bool { return r.Revision.Commit == of.commit })
	if i < 0 {
		return run{}, false
	}
	return runs[i], true
}

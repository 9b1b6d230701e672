package rollout

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/agent/internal/fleet/revision"
	"homeostat/internal/state/statefile"
)

func TestACrashLosesNoDecision(t *testing.T) {
	for name, carriedOut := range map[string]bool{"before the switch": false, "after the switch": true} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.start(twoSteps)
			d := s.director()
			r, err := d.Latest()
			require.NoError(t, err)
			r.fail("a storm", s.now)
			require.NoError(t, d.file().Write(*r))
			if carriedOut {
				_, err = d.Revisions.Set(t.Context(), r.Want, *r.Unapplied, s.now)
				require.NoError(t, err)
			}
			s.expect(s.look(), RolledBack, "a storm")
			assert.Empty(t, s.served().Pinned)
			log, err := d.Revisions.Log()
			require.NoError(t, err)
			require.Len(t, log, 3)
			assert.Equal(t, "rollout change", log[2].By)
		})
	}
}

func TestASwitchByHandEndsIt(t *testing.T) {
	s := newSite(t)
	s.start(twoSteps)
	require.ErrorContains(t, s.try(twoSteps, false), "rollout change is not over")
	s.run(s.canary, repairing("copy", "/etc/new"))
	s.hub.Switch(s.v1)
	status := s.look()
	s.expect(status, Aborted, "changed by hand")
	assert.Len(t, status.NotUndone, 1)
	assert.Empty(t, s.served().Pinned)
}

func TestForceIsLogged(t *testing.T) {
	s := newSite(t, "Sunday")
	require.NoError(t, s.try(twoSteps, true))
	log, err := s.hub.Store.Log()
	require.NoError(t, err)
	assert.True(t, log[len(log)-1].Forced)
	assert.Equal(t, s.v2, log[len(log)-1].For("canary-1"))
}

func TestAFileThatCannotBeRead(t *testing.T) {
	s := newSite(t)
	_, err := s.director().Advance(t.Context())
	require.ErrorIs(t, err, errNone)
	path := s.director().file().Path()
	require.NoError(t, os.WriteFile(path, []byte(`{"version":2}`), 0o600))
	require.ErrorIs(t, s.try(twoSteps, false), statefile.ErrNewer)
	for _, text := range []string{`{"version":1,"con`, `{"version":1,"content":{"state":"running","at":3}}`} {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		_, err = s.director().Advance(t.Context())
		require.ErrorIs(t, err, statefile.ErrDamaged)
		require.ErrorContains(t, err, ", and hosts keep the revisions that they have")
	}
	s.start(twoSteps)
	assert.True(t, s.served().Same(revision.Selection{Live: s.v1}.With(s.v2, "canary-1")))
}

func TestMistakesAreFoundBeforeAnyHostChanges(t *testing.T) {
	s := newSite(t)
	for _, c := range []struct{ old, new, says string }{
		{`hosts = "any"`, `hosts = "webb"`, "step 2: no host has reported the class webb; did you mean web?"},
		{`hosts = "any"`, "hosts = 'web'\nwait_for = 'canary'", "matches none of its hosts"},
		{`hosts = "any"`, `hosts = "web.("`, "step 2: hosts: "},
		{`hosts = "any"`, ``, "step 2: it has no hosts"},
		{`hosts = "any"`, `hosts = "mail"`, "step 2: no host has reported the class mail\n"},
		{`hosts = "any"`, `host = "any"`, `change.toml:9: unknown key "host"; did you mean "hosts"?`},
		{`hosts = "any"`, `hosts = any`, "change.toml:9: "},
		{`hosts = "any"`, "hosts = 'any'\nrevision = 'v9'", "step 2: cannot serve"},
		{`hosts = "any"`, "hosts = 'any'\non_failure = 'rollback'", `on_failure takes "back", "halt" or a revision`},
		{`hosts = "any"`, "hosts = 'any'\non_failure = 'v2'", "the step's own revision"},
		{`"procs"`, `"proc"`, "none of its hosts observes proc; did you mean procs?"},
		{`"procs"`, `"procs_high_anomalous"`, "is not an observable"},
		{`["procs"]`, `"procs"`, "change.toml:6: observables: give a list"},
		{`observables = ["procs"]`, ``, "it names nothing to watch"},
		{`watch = "30m"`, ``, "how long to watch"},
		{`"30m"`, `30`, "change.toml:5: watch: give text in quotes"},
		{`"30m"`, `"30"`, `watch cannot be "30"`},
		{`revision = "v2"`, ``, "step 1: it has no revision"},
		{"\n[[step]]\nrevision", "revision", `change.toml:1: "revision" is outside a step`},
		{twoSteps, "", "has 0 steps"},
		{twoSteps, strings.Repeat("#", maxFileBytes+1), "change.toml"},
	} {
		err := s.try(strings.Replace(twoSteps, c.old, c.new, 1), false)
		assert.ErrorContains(t, err, c.says)
		assert.ErrorAs(t, err, new(RequestError), c.says)
	}
	assert.True(t, s.served().Same(revision.Selection{Live: s.v1}))
}

func TestTheExampleReadsTheSameHoweverItIsSaved(t *testing.T) {
	const example = "../../../../examples/canary-rollout.toml"
	steps, err := readFile(example)
	require.NoError(t, err)
	require.Len(t, steps, 3)
	assert.Equal(t, "v42", steps[2].Revision)
	text, err := os.ReadFile(example)
	require.NoError(t, err)
	again, err := readFile(writeFile(t, "\ufeff"+strings.ReplaceAll(strings.TrimSpace(string(text)), "\n", "\r\n")))
	require.NoError(t, err)
	assert.Equal(t, steps, again)
}

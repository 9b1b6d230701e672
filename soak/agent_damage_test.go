//go:build soak && linux

package soak

import (
	"cmp"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"homeostat/internal/soaktest"
)

// siteFile is a kind of state file, with what the manual lets its damage cost.
type siteFile struct {
	glob    string
	mayLose []string
}

func siteFiles() []siteFile {
	// A host that cannot fetch its policy shows nothing else either.
	return []siteFile{
		{"web/state/agent/locks", []string{"locks", "the follow-up"}},
		{"web/state/agent/timers.json", []string{"timers"}},
		{"web/state/agent/classes.json", []string{"persistent classes"}},
		{"web/state/agent/restraint.json", []string{"the incident"}},
		{"web/state/agent/owed.json", []string{"the follow-up"}},
		{"web/state/agent/pause.json", []string{"the pause"}},
		{"web/state/agent/checksums-*", []string{"checksums"}},
		{"web/state/agent/service-*.json", []string{"the refused change"}},
		{"web/state/agent/service-*.refused/*", nil},
		{"web/state/agent/lastgood-*", []string{"the last good policy", "waiting mail"}},
		{"web/state/agent/schedule-*.json", []string{"waiting mail"}},
		{"web/state/agent/outputs/*", nil},
		{"web/state/agent/history/runs-*", []string{"records"}},
		{"web/state/agent/history/begun-*", []string{"records"}},
		{"web/state/agent/history/standing-*", nil},
		{"web/state/agent/listing-*", nil},
		{"web/state/agent/board-*", []string{"the request"}},
		{"web/state/agent/key.json", []string{"web's key", "the policy"}},
		{"web/state/agent/peers.json", []string{"web's peers", "the policy"}},
		{"web/state/agent/seen.json", nil},
		{"web/state/run/repairs.json", nil},
		{"hub/state/agent/key.json", []string{"hub's key", "the policy"}},
		{"hub/state/agent/peers.json", []string{"hub's peers", "reports", "the policy"}},
		{"hub/state/agent/seen.json", nil},
		{"hub/state/agent/hub.json", []string{"the choice", "the rollout"}},
		{"hub/state/agent/revisions.json", []string{"the choice", "the rollout", "the policy"}},
		{"hub/state/agent/revisions/*/cfagent.conf", nil},
		{"hub/state/agent/revisions/*/.revision", nil},
		{"hub/state/agent/rollout.json", []string{"the rollout"}},
		{"hub/state/agent/reports.json", nil},
		{"hub/state/agent/reports/*.json", nil},
		{"hub/state/agent/reports/*.jsonl", []string{"reports"}},
	}
}

func TestSoakAgentDamage(t *testing.T) {
	if !soaktest.Isolated(t) {
		return
	}
	s, sound, random := newSite(t), t.TempDir(), soaktest.Random()
	s.gainExperience()
	require.NoError(t, exec.Command("cp", "-a", hub, web, sound).Run())
	restore := func() {
		require.NoError(s.t, exec.Command("find", hub, web, "-mindepth", "1", "-delete").Run())
		require.NoError(s.t, exec.Command("cp", "-a", sound+"/.", siteRoot).Run())
		s.said.Reset()
	}
	restore()
	whole := s.recall()
	for what, value := range whole {
		require.NotEmpty(t, value, "%s is missing without any damage:\n%s", what, &s.said)
	}
	require.NotContains(t, s.said.String(), "damaged")

	unvisited, _ := soaktest.Files(sound)
	unvisited = slices.DeleteFunc(unvisited, func(path string) bool {
		return !strings.Contains(path, "/state/") || contentOf(sound+"/"+path) == "" || strings.HasSuffix(path, "/feed.json") || strings.HasSuffix(path, "/notes")
	})
	table := soaktest.NewTable(t, "File", "Trials", "Reported", "With a loss", "What was lost")
	for _, file := range siteFiles() {
		matches := func(path string) bool { ok, _ := filepath.Match(file.glob, path); return ok }
		found := slices.DeleteFunc(slices.Clone(unvisited), func(path string) bool { return !matches(path) })
		unvisited = slices.DeleteFunc(unvisited, matches)
		require.NotEmpty(t, found, "there is no %s to damage", file.glob)
		damages, reported, losses, everLost := soaktest.Damages(random, []byte(contentOf(sound+"/"+found[0]))), 0, 0, map[string]bool{}
		for _, damage := range damages {
			t.Run(found[0]+" "+damage.Name, func(trial *testing.T) {
				s.t = trial
				restore()
				for _, path := range found { // Only one of them may be in use.
					require.NoError(trial, os.WriteFile(siteRoot+"/"+path, damage.Data, 0o600))
				}
				var lost []string
				for what, value := range s.recall() {
					if value != whole[what] {
						lost, everLost[what] = append(lost, what), true
					}
				}
				require.NotContains(trial, s.said.String(), "newer envagent")
				require.Subset(trial, file.mayLose, lost, s.said.String())
				losses += min(1, len(lost))
				if strings.Contains(s.said.String(), "damaged") {
					reported++
				} else if !isCutLog(file.glob, damage) {
					require.Empty(trial, lost, "nothing was said:\n%s", &s.said)
				}
			})
		}
		table.Row("`"+strings.Replace(file.glob, "/state/", ": ", 1)+"`", len(damages), reported, losses, cmp.Or(strings.Join(slices.Sorted(maps.Keys(everLost)), ", "), "nothing"))
	}
	require.Empty(t, unvisited, "add these to siteFiles")
}

// isCutLog is true if a file that grows at its end has lost that end, as it also does in a power cut.
func isCutLog(glob string, damage soaktest.Damage) bool {
	return !damage.OneBit && regexp.MustCompile(`runs-|begun-|jsonl$|locks$`).MatchString(glob)
}

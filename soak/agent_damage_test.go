//go:build soak && linux

package soak

import (
	"bytes"
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"homeostat/internal/testutil/soaktest"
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
		{"web/state/agent/history/runs-*", []string{"records", "the backup"}},
		{"web/state/agent/history/begun-*", []string{"records"}},
		{"web/state/agent/history/standing-*", nil},
		{"web/state/agent/listing-*", nil},
		{"web/state/agent/board-*", []string{"the request"}},
		{"web/state/agent/key.json", []string{"web's key", "the policy"}},
		{"web/state/agent/peers.json", []string{"web's peers", "the policy"}},
		{"web/state/agent/seen.json", nil},
		{"web/state/agent/countermeasures.json", []string{"the block"}},
		{"web/state/agent/backups/*/*.json", nil},
		{"web/state/agent/backups/*/*/*", []string{"the backup"}},
		{"web/state/agent/compared-*", nil},
		{"web/state/agent/drafts-*", nil},
		{"web/state/envd/suspects.json", []string{"the suspect"}},
		{"web/state/run/actions.json", nil},
		{"web/state/run/repairs.json", nil},
		{"hub/state/agent/key.json", []string{"hub's key", "the policy"}},
		{"hub/state/agent/peers.json", []string{"hub's peers", "reports", "the rollout", "the policy"}},
		{"hub/state/agent/seen.json", nil},
		{"hub/state/agent/hub.json", nil},
		{"hub/state/agent/revisions.json", []string{"the choice", "the rollout", "the policy"}},
		{"hub/state/agent/revisions/*/*", nil},
		{"hub/state/agent/rollout.json", []string{"the rollout"}},
		{"hub/state/agent/reports.json", nil},
		{"hub/state/agent/reports/*.json", nil},
		{"hub/state/agent/reports/*.jsonl", []string{"reports"}},
	}
}

var complaint = regexp.MustCompile(`damaged|cut short`)

func TestSoakAgentDamage(t *testing.T) {
	if !soaktest.Isolated(t) {
		return
	}
	s, random := newSite(t), soaktest.Random()
	s.gainExperience()
	restore, sound := s.snapshot(), siteState()
	whole := s.recall()
	for what, value := range whole {
		require.NotEmpty(t, value, "%s is missing without any damage:\n%s", what, &s.said)
	}
	require.NotRegexp(t, complaint, s.said.String())

	table := soaktest.NewTable(t, "File", "Trials", "Reported", "With a loss", "What was lost")
	for _, file := range siteFiles() {
		var trials, reported, losses int
		everLost := map[string]bool{}
		for _, path := range slices.Sorted(maps.Keys(sound)) {
			if matches, _ := filepath.Match(file.glob, path); !matches {
				continue
			}
			for _, damage := range soaktest.Damages(random, []byte(sound[path])) {
				trials++
				t.Run(strings.ReplaceAll(path, "/", " ")+" "+damage.Name, func(trial *testing.T) {
					s.t = trial
					restore()
					require.NoError(trial, os.WriteFile(siteRoot+"/"+path, damage.Data, 0o600))
					lost := lostFrom(whole, s.recall())
					for _, what := range lost {
						everLost[what] = true
					}
					losses += min(1, len(lost))
					require.NotContains(trial, s.said.String(), "newer release")
					require.Subset(trial, file.mayLose, lost, s.said.String())
					if complaint.MatchString(s.said.String()) {
						reported++
					} else if !looksSound(path, damage.Data) {
						require.Empty(trial, lost, "nothing was said:\n%s", &s.said)
					}
				})
			}
			delete(sound, path)
		}
		require.Positive(t, trials, "there is no %s to damage", file.glob)
		table.Row("`"+strings.Replace(file.glob, "/state/", ": ", 1)+"`", trials, reported, losses, cmp.Or(strings.Join(slices.Sorted(maps.Keys(everLost)), ", "), "nothing"))
	}
	require.Empty(t, slices.Collect(maps.Keys(sound)), "add these to siteFiles")
}

// siteState returns the content of each state file, by its path below siteRoot.
func siteState() map[string]string {
	sound := map[string]string{}
	files, _ := soaktest.Files(siteRoot)
	for _, path := range files {
		// The feed is the daemon's.
		if text := contentOf(siteRoot + "/" + path); text != "" && strings.Contains(path, "/state/") && !strings.HasSuffix(path, "/feed.json") {
			sound[path] = text
		}
	}
	return sound
}

func lostFrom(whole, left map[string]string) (lost []string) {
	for what, value := range left {
		if value != whole[what] {
			lost = append(lost, what)
		}
	}
	return lost
}

// looksSound is true for what a crash can also leave, or a file that has yet to grow.
func looksSound(path string, data []byte) bool {
	switch {
	case strings.Contains(path, "/begun-"):
		return !slices.Contains(data, 0) && !bytes.HasSuffix(data, []byte("\n"))
	case strings.HasSuffix(path, "/locks"):
		return len(data) == 0
	}
	return false
}

package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/internal/testutil/testenv"
)

// tangle returns a policy of folders, and for each the folders that its after= names. The rules are
// written in no useful order, and some have guards that are false or that other rules set.
func tangle(chance *rand.Rand) (policy string, after map[string][]string) {
	lines, after := make([]string, 30), map[string][]string{}
	for i := range lines {
		guard, name := "any", fmt.Sprintf("r%d", i)
		if i > 0 {
			guard = []string{"any", "any", "!any", fmt.Sprintf("c%d", chance.IntN(i))}[chance.IntN(4)]
		}
		lines[i] = fmt.Sprintf("%s:: ROOT/%s id=%s define=c%d", guard, name, name, i)
		for range chance.IntN(min(i, 3) + 1) {
			before := fmt.Sprintf("r%d", chance.IntN(i))
			lines[i], after[name] = lines[i]+" after="+before, append(after[name], before)
		}
	}
	chance.Shuffle(len(lines), func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
	return "control: actionsequence = ( directories ) directories:\n" + strings.Join(lines, "\n"), after
}

func TestPrecedenceHoldsInEveryOrder(t *testing.T) {
	s := newSite(t, testenv.Binary(t, "envagent"))
	for seed := range uint64(15) {
		policy, after := tangle(rand.New(rand.NewPCG(seed, 0)))
		s.setPolicy(policy)
		made := map[string][]string{}
		for _, order := range []string{"written", "random", "critical"} {
			var ended []string
			for _, r := range s.run("-n", "--order", order, "--seed", strconv.FormatUint(seed, 10)) {
				name := filepath.Base(r.Subject)
				if ended = append(ended, name); r.Outcome == "repaired" {
					require.Subset(t, ended, after[name], "%s in the %s order of\n%s", name, order, policy)
					made[order] = append(made[order], name)
				} else {
					require.Contains(t, r.Reason, "does not hold", "%s in the %s order of\n%s", name, order, policy)
				}
			}
			require.Len(t, ended, 30)
		}
		assert.ElementsMatch(t, made["written"], made["random"])
		assert.ElementsMatch(t, made["written"], made["critical"])
	}
}

func TestTheRecordedSeedRepeatsARun(t *testing.T) {
	s := newSite(t, testenv.Binary(t, "envagent"))
	policy := `control: actionsequence = ( directories ) RuleOrder = ( random ) n = ( RandomInt(0,999999) )
		strategies: { coin heads: "1" tails: "1" } directories: heads:: ROOT/heads tails:: ROOT/tails any:: ROOT/$(n)`
	for i := range 20 {
		policy += fmt.Sprintf(" ROOT/d%d", i)
	}
	s.setPolicy(policy)
	output, err := s.command("-n").Output()
	require.NoError(t, err)
	var first struct {
		Seed  float64 // As jq and JavaScript read it.
		Rules []ruleOutcome
	}
	require.NoError(t, json.Unmarshal(output, &first))
	assert.Equal(t, first.Rules, s.run("-n", "--seed", fmt.Sprintf("%.0f", first.Seed)))
	assert.NotEqual(t, first.Rules, s.run("-n"))
}

// age moves all timers back, as if time had passed.
func (s site) age(by time.Duration) {
	path := s.top + "/state/agent/timers.json"
	data, err := os.ReadFile(path)
	require.NoError(s.t, err)
	var file struct {
		Version int `json:"version"`
		Content map[string]*struct {
			Base, Due time.Time
			Salt      uint64
			Covered   float64
		}
	}
	require.NoError(s.t, json.Unmarshal(data, &file))
	for _, timer := range file.Content {
		timer.Base, timer.Due = timer.Base.Add(-by), timer.Due.Add(-by)
	}
	data, err = json.Marshal(file)
	require.NoError(s.t, err)
	writeFile(s.t, path, string(data))
}

func TestSpreadCopiesAndTidiesEveryFileInPieces(t *testing.T) {
	const files = 120
	s := newSite(t, testenv.Binary(t, "envagent"))
	for i := range files {
		for _, folder := range []string{"from", "tmp", "to"} {
			writeFile(t, fmt.Sprintf("%s/%s/%d/%s%d", s.root, folder, i%5, folder, i), "")
		}
	}
	s.setPolicy(`control: actionsequence = ( copy tidy ) IfElapsed = ( 0 )
		copy: ROOT/from dest=ROOT/to recurse=inf purge=true spread=5h
		tidy: ROOT/tmp pattern=* recurse=inf spread=5h`)
	count := func(pattern string) int {
		found, err := filepath.Glob(s.root + pattern)
		require.NoError(t, err)
		return len(found)
	}
	for hour := range 6 {
		s.run("--seed", strconv.Itoa(hour))
		done := []int{count("/to/*/from*"), files - count("/to/*/to*"), files - count("/tmp/*/*")}
		if hour == 5 {
			assert.Equal(t, slices.Repeat([]int{files}, 3), done)
		}
		for _, n := range done {
			assert.InDelta(t, min(0.05+float64(hour)/5, 1)*files, n, 25, "hour %d", hour)
		}
		s.age(time.Hour)
	}
}

func TestAPieceThatFailedIsTakenAgain(t *testing.T) {
	s := newSite(t, testenv.Binary(t, "envagent"))
	s.setPolicy(`control: actionsequence = ( copy ) IfElapsed = ( 0 ) copy: ROOT/from dest=ROOT/to recurse=inf spread=5h`)
	s.run()
	s.age(4 * time.Hour)
	require.Equal(t, "failed", s.run()[0].Outcome)
	for i := range 40 {
		writeFile(t, fmt.Sprintf("%s/from/%d", s.root, i), "")
	}
	s.age(time.Hour)
	s.run()
	copied, err := os.ReadDir(s.root + "/to")
	require.NoError(t, err)
	assert.Len(t, copied, 40)
}

package order

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"homeostat/agent/internal/rule"
)

// sketch makes a rule of each line: its id, then the ids that it comes after.
func sketch(lines ...string) *Graph {
	rules := make([]Rule, len(lines))
	for i, line := range lines {
		words := strings.Fields(line)
		rules[i] = Rule{Place: rule.Place{File: "p.cf", Line: i + 1}, Gives: []Name{{words[0], true}}}
		for _, id := range words[1:] {
			rules[i].Waits = append(rules[i].Waits, Wait{Name{id, true}, Explicit})
		}
	}
	return NewGraph(rules)
}

func (g *Graph) spell(sorted []int) (ids string) {
	for _, i := range sorted {
		ids += g.rules[i].title()
	}
	return ids
}

func TestEveryOrderKeepsPrecedence(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rules := make([]Rule, rapid.IntRange(1, 25).Draw(t, "rules"))
		// Names have levels, and a rule waits only below what it gives, so there is no cycle.
		for i := range rules {
			level := rapid.IntRange(0, 9).Draw(t, "level")
			rules[i].Gives = []Name{{strconv.Itoa(level), level%2 == 0}}
			for _, below := range rapid.SliceOfN(rapid.IntRange(-1, level-1), 0, 4).Draw(t, "waits") {
				rules[i].Waits = append(rules[i].Waits, Wait{Name{strconv.Itoa(below), below%2 == 0}, Strength(rapid.IntRange(0, 2).Draw(t, "strength"))})
			}
		}
		g := NewGraph(rules)
		require.Empty(t, g.Cycles())
		require.False(t, g.BreakCycles())
		for _, sorted := range [][]int{g.Shuffled(Rand(rapid.Uint64().Draw(t, "seed"), "")), g.CriticalFirst()} {
			require.Len(t, sorted, len(rules))
			waitedFor, seen := map[Name]bool{}, map[int]bool{}
			for _, i := range sorted {
				require.False(t, seen[i] || waitedFor[rules[i].Gives[0]], "rule %d in %v", i, sorted)
				seen[i] = true
				for _, wait := range rules[i].Waits {
					waitedFor[wait.Name] = true
				}
			}
		}
	})
}

func TestAnyGraphCanBeUntangledAndSorted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.Custom(func(t *rapid.T) Name { return Name{Text: strconv.Itoa(rapid.IntRange(0, 7).Draw(t, "name"))} })
		rules := make([]Rule, rapid.IntRange(1, 10).Draw(t, "rules"))
		for i := range rules {
			rules[i].Gives = rapid.SliceOfN(name, 0, 2).Draw(t, "gives")
			for _, n := range rapid.SliceOfN(name, 0, 3).Draw(t, "waits") {
				rules[i].Waits = append(rules[i].Waits, Wait{n, Strength(rapid.IntRange(0, 2).Draw(t, "strength"))})
			}
		}
		g := NewGraph(rules)
		stuck := len(g.reversed()) < len(rules)
		require.Equal(t, stuck, len(g.Cycles()) > 0)
		require.Equal(t, stuck, g.BreakCycles())
		require.Len(t, g.CriticalFirst(), len(rules))
	})
}

// In figure 2 of Burgess and Sandnes, e sets off h and i, and j waits for both.
func TestFigure2GivesBothOrdersEquallyOften(t *testing.T) {
	const runs = 10_000
	g, counts := sketch("j h i", "i e", "h e", "e"), map[string]int{}
	for seed := range uint64(runs) {
		counts[g.spell(g.Shuffled(Rand(seed, "order")))]++
	}
	assert.Equal(t, runs, counts["ehij"]+counts["eihj"])
	assert.InDelta(t, runs/2, counts["ehij"], 150, "three standard deviations")
}

func TestFreeRulesTakeEveryOrderEquallyOften(t *testing.T) {
	g, counts := sketch("a", "b", "c"), map[string]int{}
	for seed := range uint64(6000) {
		counts[g.spell(g.Shuffled(Rand(seed, "order")))]++
	}
	require.Len(t, counts, 6)
	for order, count := range counts {
		assert.InDelta(t, 1000, count, 100, order)
	}
}

func TestCriticalPathThenMostFollowersThenAsWritten(t *testing.T) {
	// c heads the longest chain. Of a, b and d, which are a step from the end, b has the most followers.
	g := sketch("z", "a", "b", "c", "d c", "v a a", "w b", "x b", "y d")
	assert.Equal(t, "cbadzvwxy", g.spell(g.CriticalFirst()))
}

func TestACycleIsToldByItsShortestPath(t *testing.T) {
	problems := sketch("free", "a c d", "b a", "c b", "d c", "self self").Cycles()
	require.Len(t, problems, 2)
	assert.Equal(t, "these rules form a cycle: a (p.cf:2) -> b (p.cf:3) -> c (p.cf:4) -> a (p.cf:2)", problems[0].Problem)
	assert.Equal(t, "these rules form a cycle: self (p.cf:6) -> self (p.cf:6)", problems[1].Problem)

	ring := make([]string, 5000)
	for i := range ring {
		ring[i] = fmt.Sprintf("r%d r%d", (i+1)%len(ring), i)
	}
	assert.Contains(t, sketch(ring...).Cycles()[0].Problem, "r30 (p.cf:30) -> 4970 more -> r1 (p.cf:1)")
}

package runlog

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/runlog/report"
)

func warning(path string) report.Step { return report.Step{Object: path, Wrong: "mode 0666"} }

type span struct {
	lastRight, since, until time.Time
	end                     End
}

func spans(t require.TestingT, records []Record) (got []span) {
	answer, err := Ask(Question{}, func(visit func(Record)) error {
		for _, r := range records {
			visit(r)
		}
		return nil
	})
	require.NoError(t, err)
	for _, s := range answer.Wrong {
		got = append(got, span{s.LastRight, s.Since, s.Time, s.End})
	}
	return got
}

// A file breaks and is mended at random, and runs warn of it, repair it or skip it.
func TestSpellsAgreeWithWhatRunsSaw(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var s openFindings
		var records []Record
		var want []span
		var lastRight time.Time
		open := false
		for n, event := range rapid.SliceOfN(rapid.SampledFrom([]string{"right", "warn", "repair", "locked"}), 0, 30).Draw(t, "runs") {
			now, rule := epoch.Add(time.Duration(n)*time.Hour), surveyed("a")
			if step, ok := map[string]report.Step{"warn": warning("/a"), "repair": repair("/a")}[event]; ok {
				step.Time = now
				if rule.Steps = []report.Step{step}; !open {
					want, open = append(want, span{lastRight: lastRight, since: now}), true
				}
			}
			if rule.Surveyed = event != "locked"; rule.Surveyed && open {
				last := &want[len(want)-1]
				last.until, last.end = now, map[string]End{"right": FoundRight, "repair": Repaired}[event]
				open = last.end == ""
			}
			if rule.Surveyed && !open {
				lastRight = now
			}
			r := Record{Started: now, Ending: Finished}
			r.Repairs, r.Wrong = new(findingBuilder).findings(&report.Run{Rules: []report.Rule{rule}})
			s.advance(&r, []report.Rule{rule})
			records = append(records, r)
		}
		require.Equal(t, want, spans(t, records))
		if open {
			require.Equal(t, want[len(want)-1:], spans(t, records[len(records)-1:]), "the latest record stands alone")
		}
	})
}

func TestASpellOutlastsAChangeOfItsRuleButNotItsRemoval(t *testing.T) {
	h := newHost(t)
	revision := func(hash string, rules ...report.Rule) {
		c := h.recorder(rules...)
		c.revision.Hash = hash
		c.End(Finished, nil, h.now)
	}
	revision("1", surveyed("warns", warning("/a")), surveyed("removed", warning("/b")), surveyed("guarded", warning("/c")))
	revision("2", surveyed("repairs", repair("/a")), report.Rule{Section: "files", Subject: "/guarded", Outcome: report.Skipped, Place: rule.Place{Line: 7}})
	var got []string
	for _, s := range h.ask(Question{}).Wrong {
		got = append(got, fmt.Sprintf("%s %v %s", s.Object, s.Seconds, s.End))
	}
	assert.Equal(t, []string{"/a 3600 repaired", "/b 0 no longer checked", "/c 0 "}, got)

	h.now = h.now.Add(memory)
	revision("2")
	assert.Equal(t, Unwatched, h.ask(Question{}).Wrong[2].End)
}

func TestASpellThatOverlapsTheQuestionIsGivenWhole(t *testing.T) {
	h := newHost(t)
	for range 5 {
		h.run(surveyed("a", warning("/a")))
	}
	h.run(surveyed("a"))
	answer := h.ask(Question{Since: epoch.Add(3 * time.Hour), Until: epoch.Add(4 * time.Hour)})
	assert.Len(t, answer.Runs, 2)
	require.Len(t, answer.Wrong, 1)
	assert.InDelta(t, 5*3600, answer.Wrong[0].Seconds, 0)
	assert.Empty(t, h.ask(Question{Since: epoch.Add(7 * time.Hour)}).Wrong)
}

func TestASpreadRuleFindsRightWhatAWholeRoundDidNotReport(t *testing.T) {
	h := newHost(t)
	piece := func(roundBegan time.Time, steps ...report.Step) {
		rule := surveyed("tree", steps...)
		rule.Surveyed, rule.RoundBegan = false, roundBegan
		h.run(rule)
	}
	piece(time.Time{}, warning("/tree/a"))
	piece(epoch.Add(-time.Hour))
	assert.Empty(t, h.ask(Question{}).Wrong[0].End)
	began := h.now
	piece(time.Time{})
	piece(began)
	assert.Equal(t, FoundRight, h.ask(Question{}).Wrong[0].End)
}

func TestTwoFailuresOfOneObjectInARunAreOneSpell(t *testing.T) {
	var s openFindings
	var records []Record
	for n := range 2 {
		now := epoch.Add(time.Duration(n) * time.Hour)
		rules := []report.Rule{surveyed("shop",
			report.Step{Object: "shop", Error: "no answer", Time: now},
			report.Step{Object: "shop", Error: "put back", Time: now.Add(time.Second)})}
		r := Record{Started: now, Ending: Finished}
		r.Repairs, r.Wrong = new(findingBuilder).findings(&report.Run{Rules: rules})
		s.advance(&r, rules)
		records = append(records, r)
	}
	assert.Equal(t, []span{{since: epoch, until: epoch.Add(time.Hour + time.Second)}}, spans(t, records))
}

func TestARuleThatFailsAsAWholeClearsNothing(t *testing.T) {
	h := newHost(t)
	h.run(surveyed("tree", warning("/tree/a")))
	h.run(surveyed("tree", report.Step{Object: "/tree", Error: "input/output error"}))
	assert.Len(t, h.ask(Question{}).Runs[1].Wrong, 2)
}

func TestALargeTidyDoesNotCrowdOutOneEdit(t *testing.T) {
	h := newHost(t)
	var rules []report.Rule
	for n := range 5 {
		rule := surveyed(fmt.Sprint("tree", n))
		for file := range 1500 {
			rule.Add(repair(fmt.Sprintf("%s/%d", rule.Subject, file)))
		}
		rules = append(rules, rule)
	}
	edit := repair("/motd\x1b[2J\xff")
	edit.Diff = strings.Repeat("+\x1b[2Jline\n", 20_000)
	h.run(append(rules, surveyed("edit", edit))...)

	answer, objects := h.ask(Question{}), 0
	for _, f := range answer.Runs[0].Repairs {
		objects += max(1, f.More)
	}
	assert.Equal(t, 5*1500+1, objects)
	assert.LessOrEqual(t, size(answer.Runs[0].Repairs), maxList)
	text := h.ask(Question{Paths: Spellings(edit.Object)}).Text(Style{})
	assert.Contains(t, text, "the diff is cut")
	assert.NotContains(t, text, "\x1b")
	assert.Contains(t, h.ask(Question{Paths: []string{"/tree3/1499"}}).Text(Style{}), "more that are not listed")
}

func TestASpellThatIsLostSightOfDoesNotStayOpen(t *testing.T) {
	h := newHost(t)
	h.run(surveyed("a", warning("/a")))
	require.NoError(t, os.Remove(h.openFindingsFile("/site.cf").Path()))
	h.run(surveyed("a"))
	assert.Equal(t, Unwatched, h.ask(Question{}).Wrong[0].End)
}

func TestTheDaemonIsNotToldAValidatorsArguments(t *testing.T) {
	f := Finding{Object: "/f", Changes: []string{"replace the content, subject to /bin/judge --password=secret %s"}}
	assert.Equal(t, "/f: replace the content, subject to /bin/judge", f.headline())
}

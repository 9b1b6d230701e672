package engine

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"

	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/rule"
)

func TestAnInvitationFixesItsTextAndLeavesTheHostsPartOpen(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		written := rapid.StringMatching(`[a.+$(\\]{1,4}`)
		before, after, asked := written.Draw(t, "before"), written.Draw(t, "after"), rapid.String().Draw(t, "asked")
		plain := rule.Value{Text: before + "own" + after}
		open := rule.Value{Text: plain.Text, Data: []command.Span{{Start: len(before), End: len(before) + len("own")}}}
		assert.Equal(t, !strings.Contains(asked, "\n"), accepts(open, before+asked+after))
		assert.True(t, accepts(rule.Value{Text: "*"}, asked))
		assert.Equal(t, asked == "own", accepts(plain, before+asked+after))
		assert.False(t, accepts(open, "x"+plain.Text))
		assert.False(t, accepts(open, plain.Text+"\n"))
	})
}

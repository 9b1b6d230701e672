package editfiles

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/rule"
)

func contents() *rapid.Generator[string] {
	return rapid.StringOfN(rapid.RuneFrom([]rune("aab#: \n\n\n\r\ufeff")), 0, 16, -1)
}

func TestAnUntouchedDocumentKeepsEveryByte(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		content := contents().Draw(t, "content")
		d := parseDocument(content)
		require.Equal(t, content, d.String())
	})
}

// Any mixture of commands either is refused or gives content that it then leaves alone.
func TestEditsSettleOrAreRefused(t *testing.T) {
	commands := strings.Split(`Append "a",Prepend "b",InsertLine "a`+"\n"+`b",AppendIfNoSuchLine "b",AppendToLineIfNotContains "b",`+
		`DeleteLinesStarting "a",DeleteLinesNotMatching "a*",DeleteNLines "2",DeleteToLineMatching "b",DeleteLinesAfterThisMatching "a",`+
		`EmptyEntireFilePlease,ReplaceAll "a" With "b`+"\n"+`",ReplaceFirst "b" With "a",ReplaceLineWith "",FixEndOfLine "dos",`+
		`SetLine "a:b" ReplaceLinesMatchingField "2",CommentNLines "2",UnCommentToLineMatching ".*b",HashCommentLinesContaining "a",`+
		`LocateLineMatching "a.*",IncrementPointer "-1",IncrementPointer "1",GotoLastLine,ResetSearch "2",CatchAbort,`+
		`AbortAtLineMatching "b",BreakIfLineMatches "b",BeginGroupIfNoMatch "a" InsertLine "a" EndGroup`, ",")
	settled := 0
	rapid.Check(t, func(rt *rapid.T) {
		compiled, _ := compileBlock(rt, strings.Join(rapid.SliceOfN(rapid.SampledFrom(commands), 1, 6).Draw(rt, "edits"), " "))
		file := target{action: compiled.(*action)}
		out, err := file.settle(contents().Draw(rt, "content"), false)
		if err != nil {
			require.ErrorContains(rt, err, "would not converge")
			return
		}
		next := newEditor(&file, out.content)
		require.NoError(rt, next.runAll())
		require.Equal(rt, out.content, next.String())
		settled++
	})
	require.Positive(t, settled)
}

func TestTextFromTheHostIsNoPattern(t *testing.T) {
	matches, err := newMatcher("Matching", rule.Value{Text: "x+.*", Data: []command.Span{{Start: 2, End: 4}}})
	require.NoError(t, err)
	require.True(t, matches("xx.*"))
	require.False(t, matches("xxy"))
}

package rule

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/agent/internal/host/command"
)

func TestPatternsReadAsPOSIXDoes(t *testing.T) {
	for _, c := range []struct{ pattern, matches, misses string }{
		{`a|ab`, "ab", "abc"},
		{`.*\<ssh\>.*`, "an ssh key", "sshd"},
		{`a{,2}`, "aa", "aaa"},
		{`a\{,2}`, "a{,2}", "a"},
		{`\\<`, `\<`, ""},
		{`.*\.sh`, "two\nlines.sh", "x.sh\n"},
	} {
		pattern, err := Value{Text: c.pattern}.Pattern()
		require.NoError(t, err)
		assert.True(t, pattern.MatchesWhole(c.matches), c.pattern)
		assert.False(t, pattern.MatchesWhole(c.misses), c.pattern)
	}
	_, err := Value{Text: "(a"}.Pattern()
	assert.EqualError(t, err, "\"(a\" is not a regular expression: missing closing ): `(a`")
}

func TestDataInASliceOfAPatternStandsForItself(t *testing.T) {
	pattern, err := Value{Text: "cut a+.*", Data: []command.Span{{Start: 0, End: 2}, {Start: 6, End: 8}}}.Slice(4, 8).Pattern()
	require.NoError(t, err)
	assert.True(t, pattern.MatchesWhole("aa.*"))
	assert.False(t, pattern.MatchesWhole("aab"))
}

package editfiles

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"homeostat/agent/internal/rule"
)

func FuzzDocument(f *testing.F) {
	f.Add("\ufeffa\r\nb\n\nc", "d\r\ne")
	f.Fuzz(func(t *testing.T, content, added string) {
		d := parseDocument(content)
		require.Equal(t, content, d.String())
		d.append(splitLines(added))
		require.True(t, d.has(splitLines(added)))
		require.True(t, strings.HasPrefix(d.String(), content))
	})
}

// FuzzTemplate checks that LeaveVariables cuts a line without losing any of it.
func FuzzTemplate(f *testing.F) {
	f.Add("a ${host} $(x) $(${request_uri})", "request_*")
	f.Fuzz(func(t *testing.T, line, left string) {
		require.Equal(t, line, newTemplate([]string{left}).expand(line, func(text string) rule.Value { return rule.Value{Text: text} }).Text)
	})
}

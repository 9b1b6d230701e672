package series

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestOnlyTheStarIsSpecialAndLabelsMayBeLeftOut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pattern := rapid.StringMatching(`[ab*?/\[]{0,5}`).Draw(t, "pattern")
		metric := rapid.StringMatching(`[ab?/\[]{0,4}`).Draw(t, "metric")
		labels := rapid.SampledFrom([]string{"", `{a="b"}`}).Draw(t, "labels")
		expression := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$")
		require.Equal(t, expression.MatchString(metric) || expression.MatchString(metric+labels), MatchForeign(pattern, metric+labels))
		require.True(t, MatchForeign(metric, metric+labels))
		require.True(t, MatchForeign(metric+labels, metric+labels))
	})
}

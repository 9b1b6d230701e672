package scrape

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/internal/exchange/feed"
	"homeostat/sensors/internal/measure"
	"homeostat/sensors/internal/sensing"
)

func FuzzTwoAnswersGiveFiniteReadingsWithDistinctValidNames(f *testing.F) {
	const histogram = "# TYPE h histogram\nh_bucket{le=\"1\"} 1\nh_bucket{le=\"+Inf\"} 2\nh_count 2\nh_sum 3\n"
	f.Add(histogram, strings.ReplaceAll(histogram, "2", "9"))
	f.Add("a_total{code=\"500\"} 1\nup 1\n{\"a.b\"} NaN\n", "a_total{code=\"500\"} 5\nlimit{x=\"low\"} +Inf\nlimit{x=\"LOW\"} 1\n")
	f.Add("# TYPE s summary\ns{quantile=\"0.5\"} 1\ns_count 1\ns_sum 1\n", "s 1\ns 2\n")
	f.Add("# TYPE a unknown\n# HELP a \\\"b\n{\"a b\", c=\"} #\"} 1 2.5 # {d=\"e\"} 3\n# EOF\n", "a {b=\"c\"}1\n")
	f.Fuzz(func(t *testing.T, first, second string) {
		s := New("app", measure.Endpoint{}, nil)
		for n, text := range []string{first, second} {
			families, err := parse(strings.NewReader(text), nil)
			if err != nil {
				continue
			}
			readings, _ := s.convert(families, sensing.Round{Now: func() time.Time { return time.Unix(int64(1+n), 0) }})
			names := map[string]bool{"app_up": true}
			for _, r := range readings {
				require.NoError(t, feed.ValidName(r.Name))
				require.False(t, names[r.Name] || math.IsNaN(r.Value) || math.IsInf(r.Value, 0), "%+v", r)
				names[r.Name] = true
			}
		}
	})
}

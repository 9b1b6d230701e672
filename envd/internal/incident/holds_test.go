package incident

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/internal/series"
	"homeostat/learn"
)

func TestHoldsFollowVerdicts(t *testing.T) {
	f := Finding{Reading: series.Named("x").Is(0), Explain: func() string { return "" }}
	for _, step := range []struct {
		minute  int64
		verdict learn.Verdict
		want    string
	}{
		{0, learn.Verdict{Level: learn.Dev1, Direction: learn.High}, "x_high_dev1"},
		{1, learn.Verdict{Level: learn.Normal}, "x_normal"},
		{2, learn.Verdict{Level: learn.Dev3, Direction: learn.High}, "x_high_dev1 x_high_dev2 x_high_dev3"},
		{3, learn.Verdict{Level: learn.Dev1, Direction: learn.Low}, "x_high_dev1 x_high_dev2 x_high_dev3"},
		{10, learn.Verdict{Level: learn.Dev2, Direction: learn.High}, "x_high_dev1 x_high_dev2 x_high_dev3"},
		{17, learn.Verdict{Level: learn.Normal}, "x_high_dev1 x_high_dev2"},
		{18, learn.Verdict{Level: learn.Dev2, Direction: learn.Low, Leap: true}, "x_low_dev1 x_low_dev2 x_low_ldt"},
		{33, learn.Verdict{Level: learn.Dev1, Direction: learn.High, Micro: true}, "x_high_dev1 x_high_microanomaly"},
		{34, learn.Verdict{Level: learn.Normal}, "x_high_microanomaly"},
		{-600, learn.Verdict{Level: learn.Normal}, "x_high_microanomaly"},
		{-585, learn.Verdict{Level: learn.Normal}, "x_normal"},
	} {
		now := time.Unix(1e9+60*step.minute, 0)
		f.Age(now, time.Minute)
		f.Verdict = step.verdict
		f.Note(now, time.Minute, false)
		var names []string
		for _, class := range f.Classes() {
			names = append(names, class.Name)
		}
		require.Equal(t, step.want, strings.Join(names, " "), "minute %d", step.minute)
	}
}

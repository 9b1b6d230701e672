package revision

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestTheLogSaysWhatEachHostHadAtEachMoment(t *testing.T) {
	hosts := []string{"a", "b", "c", "d"}
	minute := func(n int) time.Time { return time.Unix(int64(n+1)*60, 0) }
	rapid.Check(t, func(t *rapid.T) {
		var l changeLog
		var had []map[string]string
		has := map[string]string{}
		for i := range rapid.IntRange(1, 12).Draw(t, "changes") {
			commit := rapid.SampledFrom([]string{"1", "2", "3"}).Draw(t, "commit")
			moved := rapid.SliceOf(rapid.SampledFrom(hosts)).Draw(t, "hosts")
			want := l.Current.With(commit, moved...)
			if i == 0 || rapid.Bool().Draw(t, "everywhere") {
				want, moved = l.Current.Everywhere(commit), hosts
			}
			refused := i > 0 && rapid.Bool().Draw(t, "refused")
			l.add(Entry{Time: minute(i), Selection: want, Refused: refused})
			had = append(had, map[string]string{})
			for _, host := range moved {
				if !refused {
					has[host] = commit
				}
			}
			for _, host := range hosts {
				had[i][host] = has[host]
				require.Equal(t, has[host], l.Current.For(host))
			}
		}
		for i := range had {
			for host, commit := range had[i] {
				periods := Periods(l.Log, Question{Host: host, Since: minute(i), Until: minute(i)})
				require.Len(t, periods, 1)
				require.Equal(t, commit, periods[0].Live)
			}
		}
	})
}

func TestTheLedgerIsBounded(t *testing.T) {
	var l changeLog
	for i := range maxTrail + 5 {
		l.add(Entry{Selection: Selection{Live: fmt.Sprint(i)}})
	}
	assert.Len(t, l.Trail, maxTrail)

	for range maxRefusals + 5 {
		l.Log = append(l.Log, Entry{Refused: true})
	}
	l.trim()
	assert.Len(t, l.Log, maxTrail+5+maxRefusals, "refusals push out no change")

	for range 9 {
		l.Log = append(l.Log, Entry{Why: Why{Reason: strings.Repeat("x", 1<<20)}})
	}
	l.add(Entry{Selection: Selection{Live: "newest"}})
	data, err := json.Marshal(l)
	require.NoError(t, err)
	assert.Less(t, len(data), maxLogBytes)
	assert.Equal(t, "newest", l.Log[len(l.Log)-1].Live)
}

func TestWindowsFollowTheLocalClock(t *testing.T) {
	kolkata := time.FixedZone("IST", 5*3600+1800)
	now := time.Date(2026, 3, 6, 1, 59, 30, 0, kolkata)
	next, found := Windows{"Hr02"}.Next(now)
	assert.True(t, found)
	assert.Equal(t, now.Add(30*time.Second), next)
	assert.True(t, Windows{}.Open(now))
	assert.False(t, Windows{"!damaged"}.Open(now))
	assert.ErrorContains(t, Windows{"Monday.Tuesday"}.Refusal(now), "none opens within two months")
}

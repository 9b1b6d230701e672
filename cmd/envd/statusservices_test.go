package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/envd/query"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/series"
)

func TestStatusHasALineOnlyForAServiceInTrouble(t *testing.T) {
	now := time.Unix(1e9, 0)
	f := feed.Feed{Time: now, IntervalSeconds: 60}
	for i := range 50 {
		for _, family := range series.ServiceFamilies() {
			o := feed.Observable{Kind: series.Service, Label: fmt.Sprint("s", i), Value: new(1.0), Level: feed.Normal}
			o.Name = family + "_" + o.Label
			if o.Harmless.Low = family == series.ServiceMemory; o.Name == "svc_up_s7" || o.Name == "svc_mem_s8" {
				o.Value, o.Level, o.Direction = new(0.0), feed.Anomalous, feed.Low
				o.Classes = []feed.Class{{Name: o.Name + "_low_anomalous", Until: now.Add(feed.Hold)}}
			}
			f.Observables = append(f.Observables, o)
		}
	}
	text := formatStatus(query.StatusOf(f, now), false, false)
	require.Less(t, strings.Count(text, "\n"), 12, text)
	require.Contains(t, text, "Services: 49 running, 1 not, 1 in trouble")
	require.Regexp(t, `\nsvc_up_s7 .* low anomalous`, text)
	require.NotContains(t, text, "s8")

	lines := strings.Split(strings.TrimSpace(formatServices(query.StatusOf(f, now), false)), "\n")
	require.Len(t, lines, 3+50)
	require.Regexp(t, `^s7 .* not running; svc_up_s7 low anomalous`, lines[3])
}

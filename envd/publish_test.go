package envd

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/internal/exchange/feed"
	"homeostat/internal/series"
)

func TestServicesDoNotWearTheDiskWithCopiesOfTheFeed(t *testing.T) {
	of := func(name string, held ...feed.Class) feed.Observable {
		return feed.Observable{Name: name + "_web", Kind: series.Service, Label: "web", Classes: held}
	}
	until := time.Unix(1e9, 0)
	f := feed.Feed{Observables: []feed.Observable{
		{Name: "cpu"}, of("svc_up"), of("svc_cpu", feed.Class{Name: "svc_cpu_web_high_dev2", Until: until}), of("svc_mem"),
	}}
	require.False(t, holding(f))
	require.Equal(t, f.Observables[:3], worthKeeping(f).Observables)
	f.Observables[3].Classes = []feed.Class{{Name: "svc_mem_web_high_anomalous", Until: until}}
	require.True(t, holding(f))
	require.Equal(t, f, worthKeeping(f))
}

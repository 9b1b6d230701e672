package recorder

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"homeostat/envd/internal/pipeline"
	"homeostat/internal/series"
)

func TestNobodyIsAStrangerUntilTheUsualClientsAreKnown(t *testing.T) {
	balancer, stranger := netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("203.0.113.1")
	r, www := regulars{}, new(pipeline.Series)
	www.Reading = series.Observable{Name: "www_in", Resource: series.Connections}.From(9, &series.Sources{
		Events: 9, Addresses: []series.AddressCount{{Key: balancer, Count: 9}},
	})
	for range regularSamples {
		require.True(t, r.has("www_in", stranger))
		r.note(&pipeline.Round{Series: []*pipeline.Series{www}})
	}
	require.False(t, r.has("www_in", stranger))
	require.True(t, r.has("www_in", balancer))
}

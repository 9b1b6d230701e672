package recorder

import (
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/envd/internal/pipeline"
	"homeostat/internal/exchange/evidence"
	"homeostat/internal/series"
	"homeostat/learn"
)

func TestAnAddressIsSuspectOnlyByWhatItHasAboveAllThatIsNormal(t *testing.T) {
	reading := func(name string, handshakes int64, counts ...int64) *pipeline.Series {
		sources := &series.Sources{Events: 1100, Handshakes: handshakes}
		for i, count := range counts {
			sources.Addresses = append(sources.Addresses, series.AddressCount{Key: netip.AddrFrom4([4]byte{192, 0, 2, byte(i + 1)}), Count: count})
		}
		s := new(pipeline.Series)
		s.Reading, s.Explain = series.Observable{Name: name}.From(1100, sources), func() string { return "" }
		s.Verdict = learn.Verdict{Level: learn.Anomalous, Direction: learn.High, Value: 1100, Expected: 100, Stddev: 10}
		return s
	}
	b := newBench(t)
	sample := func(all ...*pipeline.Series) map[string]evidence.Suspects {
		for _, s := range all {
			s.Note(b.now, time.Minute, false)
		}
		b.Observe(&pipeline.Round{Time: b.now, Interval: time.Minute, Series: all}, nil)
		require.NoError(t, b.Flush())
		present, _ := b.present.Read()
		return present.Observables
	}
	flooder := func(handshake bool) []evidence.Suspect {
		return []evidence.Suspect{{Name: "192.0.2.1", Excess: 900, Handshake: handshake, Regular: true}} // No calm has been seen yet.
	}

	found := sample(reading("www_in", 1100, 1000, 100), reading("tcpsyn_in", 0, 1000, 100))
	assert.Equal(t, flooder(true), found["www_in"].Addresses.Top)
	assert.Equal(t, flooder(true), found["tcpsyn_in"].Addresses.Top, "its connections vouch for its packets")

	found = sample(reading("www_in", 110, 1000, 100), reading("tcpsyn_in", 0, 1000, 100))
	assert.Equal(t, flooder(false), found["www_in"].Addresses.Top, "a real client's name was forged")
	assert.Equal(t, flooder(false), found["tcpsyn_in"].Addresses.Top)

	assert.Empty(t, sample(reading("www_in", 1100, 120, 3, 2)), "the biggest client is not to blame for a crowd")
	assert.NoFileExists(t, b.present.Path)

	for i := range regularSamples {
		calm := reading("www_in", 1100, []int64{1000, 100}[:1+i%2]...)
		calm.Verdict.Level = learn.Normal
		sample(calm)
	}
	top := sample(reading("www_in", 1100, 550, 550))["www_in"].Addresses.Top
	assert.Equal(t, []bool{true, false}, []bool{top[0].Regular, top[1].Regular}, "only the first is there in every calm sample")
}

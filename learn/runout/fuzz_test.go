package runout_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/learn/runout"
)

// FuzzForecast writes bytes over part of a saved forecast, which has a fixed size. None may crash or hang it.
func FuzzForecast(f *testing.F) {
	var sound runout.Forecast
	for minute := range day {
		sound.Observe(monday.Add(time.Duration(minute)*time.Minute), 100-float64(minute)/20, 1)
	}
	f.Add(uint16(1), []byte{})
	f.Add(uint16(1), []byte("\xff\xff\xff\xff\xff\xff\xff\x7f\x00\x00\x00\x00\x00\x00\x00\x80"))
	f.Fuzz(func(t *testing.T, at uint16, bytes []byte) {
		data, err := sound.AppendBinary(nil)
		require.NoError(t, err)
		copy(data[int(at)%len(data):], bytes)
		var forecast runout.Forecast
		if forecast.UnmarshalBinary(data) != nil {
			return
		}
		for minute := day; minute < day+3*hour; minute += 5 {
			left, _ := forecast.Observe(monday.Add(time.Duration(minute)*time.Minute), 100-float64(minute)/20, 1)
			require.True(t, left >= 0 && left < 2*runout.Horizon, left)
		}
	})
}

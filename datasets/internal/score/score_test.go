package score

import (
	"testing"

	"github.com/stretchr/testify/require"

	"homeostat/learn"
)

// minutes makes 10,000 rows a minute apart, labelled from 6000 to 6009 and from 8000 to 8019, with alerts where given.
func minutes(alerts ...int) []Row {
	rows := make([]Row, 10_000)
	for i := range rows {
		rows[i] = Row{Milli: int64(i) * 60_000, Level: learn.Normal}
		if i/10 == 600 || i/20 == 400 {
			rows[i].Label = 1
		}
	}
	for _, i := range alerts {
		rows[i].Alert, rows[i].Level, rows[i].Score = true, learn.Anomalous, 1
	}
	return rows
}

func TestEventsExcuseWhatIsNearAndChargeByTheHour(t *testing.T) {
	var e Events
	e.Add(minutes(100, 5999, 7000, 7059, 7060, 8049))
	require.Equal(t, []int{2, 1, 2, 5}, []int{e.Labelled, e.Caught, e.FalseAlarms, e.Alerts})
	require.InDelta(t, 100*3.0/(10_000-4320-70-80), e.PercentFrom(learn.Dev2), 1e-9)
}

func TestDelayCountsAWholeWindowFoundInItsFirstEightRows(t *testing.T) {
	var d Delay
	d.Add(minutes(100, 6008, 7000, 8007))
	require.InDelta(t, 2*20.0/(20+1+30), d.BestF1(), 1e-9)
}

func TestNABRewardsEarlyAlertsAndChargesForFalseOnes(t *testing.T) {
	for want, alerts := range map[float64][]int{0: {749}, 100: {6000, 6001, 8000}, 47.25: {6000, 7000}, 46.4940: {6005}} {
		var n NAB
		n.Add(minutes(alerts...))
		require.InDelta(t, want, n.Score(0.11, 1), 0.01)
	}
}

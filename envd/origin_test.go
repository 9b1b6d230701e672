package envd

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"homeostat/envd/internal/alert"
	"homeostat/envd/lookback"
)

func TestNoticeTellsOfEachChangeOnceAndOfNoTimersJob(t *testing.T) {
	var changes []lookback.Change
	for i, c := range [][2]string{
		{"start", "report started"}, {"restart", "nginx restarted"}, {"start", "report started"}, {"start", "miner started"}, {"restart", "nginx restarted"},
	} {
		changes = append(changes, lookback.Change{Time: monday.Add(time.Duration(i) * time.Minute), Kind: c[0], Text: c[1]})
	}
	assert.Equal(t, []alert.Entry{{Time: changes[3].Time, Text: "miner started"}, {Time: changes[4].Time, Text: "nginx restarted (2 times)"}}, notable(changes))
}

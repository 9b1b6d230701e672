package recorder

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/internal/exchange/repairs"
	"homeostat/learn"
)

func TestAnIncidentLearnsOfEarlierRepairsLateAndKeepsThem(t *testing.T) {
	b := newBench(t)
	before, after := repairs.Repair{Time: b.now.Add(-time.Minute), What: "cause"}, repairs.Repair{Time: b.now.Add(time.Second), What: "answer"}
	for _, summary := range [][]repairs.Repair{nil, {before, after}, nil} {
		b.sample(learn.Anomalous, learn.High, 90, "cpu")
		b.NoteRepairs(summary)
	}
	require.NoError(t, b.Flush())
	kept, _, err := b.folder.List()
	require.NoError(t, err)
	assert.Equal(t, []repairs.Repair{before}, kept[0].Repairs)
}

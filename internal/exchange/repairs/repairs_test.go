package repairs_test

import (
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/internal/exchange/evidence"
	"homeostat/internal/exchange/repairs"
)

func TestTheSummaryIsBoundedAndFitsInAnIncident(t *testing.T) {
	dir, start, long := t.TempDir(), time.Now(), strings.Repeat("\x01", 5000)
	var made []repairs.Repair
	for n := range 300 {
		made = append(made, repairs.Repair{Time: start.Add(time.Duration(n-290) * time.Minute), Run: start, What: long + strconv.Itoa(n), Rule: long, Revision: long})
	}
	require.NoError(t, repairs.Publish(dir, start, made[280:285]))
	require.NoError(t, repairs.Publish(dir, start, made[280:287]))
	told, err := repairs.Read(dir)
	require.NoError(t, err)
	assert.Len(t, told, 7, "a run's repairs replace those that it told of before")
	require.NoError(t, repairs.Publish(dir, start, made))
	all, err := repairs.Read(dir)
	require.NoError(t, err)
	assert.Len(t, all, 200)

	shown, earlier := repairs.Before(all, start)
	assert.Equal(t, 61, len(shown)+earlier)
	assert.True(t, shown[repairs.MaxShown-1].Time.Equal(start))
	incident := evidence.Episode{ID: evidence.NewID("cpu", start), Start: start, Repairs: shown}
	require.NoError(t, evidence.Episodes(dir).Write(incident))
	assert.NotContains(t, incident.Evidence(), "\x01")
}

func TestDamageIsReplacedAndANewerFormatIsNot(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(repairs.Path(dir), []byte("{"), 0o600))
	_, err := repairs.Read(dir)
	require.ErrorContains(t, err, "damaged")
	require.NoError(t, repairs.Publish(dir, time.Now(), nil))
	_, err = repairs.Read(dir)
	require.NoError(t, err)

	require.NoError(t, os.WriteFile(repairs.Path(dir), []byte(`{"version":2}`), 0o600))
	require.ErrorContains(t, repairs.Publish(dir, time.Now(), nil), "upgrade")
}

func TestARoutineCommandHidesNoOtherRepair(t *testing.T) {
	start := time.Now()
	all := []repairs.Repair{{Time: start.Add(-50 * time.Minute), What: "edit"}}
	for n := range 40 {
		all = append(all, repairs.Repair{Time: start.Add(time.Duration(n-40) * time.Minute), What: "run true"})
	}
	shown, _ := repairs.Before(all, start)
	assert.Equal(t, []repairs.Repair{all[0], all[40]}, shown)
}

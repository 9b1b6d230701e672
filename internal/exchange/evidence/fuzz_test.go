package evidence_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"homeostat/internal/exchange/evidence"
	"homeostat/internal/state/statefile"
)

// FuzzRecords reads one text as an incident, an episode and the suspects. Whatever is accepted must print as plain text.
func FuzzRecords(f *testing.F) {
	f.Add(`{"version":1,"id":"a","summary":"\u001b","more":-1,"concerns":[{"name":"x","cause":"forecast","time_left_seconds":1e300},{"family":"svc_up","direction":"low"}],"actions":[{"seconds":-1}]}`)
	f.Add(`{"version":1,"observable":"x","peak":{"value":1,"expected":2},"details":["\n"],"services":[{}],"repairs":[{}],"traffic":{"addresses":[{"name":"a","value":2}]},"processes":{"by":"cpu","total":1,"commands":[{"name":"a","value":-2}]}}`)
	f.Add(`{"version":1,"observables":{"x":{"units":{"top":[{"name":"a","processes":[{"pid":1}]}]}}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		accepts := func(into any) bool { _, err := statefile.Unmarshal([]byte(text), 1, into); return err == nil }
		var state evidence.State
		if i := new(evidence.Incident); accepts(i) {
			state.HostIncident = i
			require.Equal(t, len(i.Concerns) > 0, i.Story() != "")
			require.LessOrEqual(t, len(i.Updated(*i).Concerns), evidence.MaxConcerns)
		}
		if e := new(evidence.Episode); accepts(e) {
			state.Episode = e
			e.Culprit()
		}
		accepts(new(evidence.Present))
		require.NotRegexp(t, `[\x00-\x09\x0b-\x1f]`, state.Text())
	})
}

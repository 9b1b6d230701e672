package feed

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"

	"homeostat/internal/atomicfile"
	"homeostat/internal/checkedjson"
)

// MaxBytes is the largest feed that is written or read: room for over 10,000 observables.
const MaxBytes = 8 << 20

// Path is where the feed lies in a run folder.
func Path(runDir string) string { return filepath.Join(runDir, "feed.json") }

// document is the feed as it stands in its file.
type document struct {
	Feed
	Written uptime `json:"written,omitzero"`
}

// Write replaces the feed in runDir, which must exist, and sets its version.
// A value that is not a finite number is written as unknown.
func Write(runDir string, f Feed) error {
	f.Version = Version
	f.Observables = slices.Clone(f.Observables)
	for i := range f.Observables {
		o := &f.Observables[i]
		o.Value, o.Expected, o.Stddev = finite(o.Value), finite(o.Expected), finite(o.Stddev)
		if math.IsNaN(o.Score) {
			o.Score = 0
		}
		o.Score = max(-math.MaxFloat64, min(o.Score, math.MaxFloat64))
	}
	data, err := checkedjson.Marshal(document{Feed: f, Written: currentUptime()})
	if err != nil {
		return fmt.Errorf("encode the feed: %w", err)
	}
	if len(data) >= MaxBytes {
		return fmt.Errorf("the feed would be over %d MiB; switch some observables off", MaxBytes>>20)
	}
	return atomicfile.Replace(Path(runDir), append(data, '\n'), 0o644)
}

func finite(value *float64) *float64 {
	if value == nil || math.IsNaN(*value) || math.IsInf(*value, 0) {
		return nil
	}
	return value
}

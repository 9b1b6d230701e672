package feed

import (
	"fmt"
	"io/fs"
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

// Write replaces the feed in runDir, which must exist, and sets its version. Everyone can read it,
// so notices lose their details. A value that is not a finite number is written as unknown.
func Write(runDir string, f Feed) error {
	f.Notices = slices.Clone(f.Notices)
	for i := range f.Notices {
		f.Notices[i].Detail = ""
	}
	return write(runDir, f, 0o644)
}

// WritePrivate is Write for the daemon's own copy, which keeps the details.
func WritePrivate(daemonDir string, f Feed) error { return write(daemonDir, f, 0o600) }

func write(dir string, f Feed, mode fs.FileMode) error {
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
	return atomicfile.Replace(Path(dir), append(data, '\n'), mode)
}

func finite(value *float64) *float64 {
	if value == nil || math.IsNaN(*value) || math.IsInf(*value, 0) {
		return nil
	}
	return value
}

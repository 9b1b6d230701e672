package feed

import (
	"cmp"
	"math"
	"path/filepath"
	"slices"

	"homeostat/internal/state/statefile"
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

func file(dir string) statefile.File[document] {
	return statefile.File[document]{Path: Path(dir), Version: 1, MaxBytes: MaxBytes}
}

// Write replaces the feed in runDir, which must exist. Everyone can read it,
// so notices lose their details. A value that is not a finite number is written as unknown.
func Write(runDir string, f Feed) error {
	f.Diagnostics = slices.Clone(f.Diagnostics)
	for i := range f.Diagnostics {
		f.Diagnostics[i].Detail = ""
	}
	return write(runDir, f, true)
}

// WritePrivate is Write for the daemon's own copy, which keeps the details.
func WritePrivate(daemonDir string, f Feed) error { return write(daemonDir, f, false) }

func write(dir string, f Feed, public bool) error {
	given, copied := f.Observables, false
	for i := range given {
		o := &given[i]
		if finite(o.Value) == o.Value && finite(o.Expected) == o.Expected && finite(o.Stddev) == o.Stddev && finite(&o.Score) != nil {
			continue
		}
		if !copied { // Others may be reading the caller's.
			f.Observables, copied = slices.Clone(given), true
		}
		o = &f.Observables[i]
		o.Value, o.Expected, o.Stddev = finite(o.Value), finite(o.Expected), finite(o.Stddev)
		if math.IsNaN(o.Score) {
			o.Score = 0
		}
		o.Score = max(-math.MaxFloat64, min(o.Score, math.MaxFloat64))
	}
	f.Host.Score = *cmp.Or(finite(&f.Host.Score), new(0.0))
	stored := file(dir)
	stored.Public = public
	return stored.Replace(document{Feed: f, Written: currentUptime()})
}

func finite(value *float64) *float64 {
	if value == nil || math.IsNaN(*value) || math.IsInf(*value, 0) {
		return nil
	}
	return value
}

package feed

import (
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

func file[T any](dir string) statefile.File[T] {
	return statefile.File[T]{Path: Path(dir), Version: 1, MaxBytes: MaxBytes}
}

// Write replaces the feed in runDir, which must exist. Everyone can read it,
// so notices lose their details. A value that is not a finite number is written as unknown.
func Write(runDir string, f Feed) error { return new(Writer).Write(runDir, f) }

// Writer keeps its buffer from one feed to the next. The zero value is ready.
type Writer struct{ buffer []byte }

// Write is as the function of that name.
func (w *Writer) Write(runDir string, f Feed) error {
	f.Diagnostics = slices.Clone(f.Diagnostics)
	for i := range f.Diagnostics {
		f.Diagnostics[i].Detail = ""
	}
	return w.write(runDir, f, true)
}

// WritePrivate is Write for the daemon's own copy, which keeps the details.
func WritePrivate(daemonDir string, f Feed) error { return new(Writer).write(daemonDir, f, false) }

func (w *Writer) write(dir string, f Feed, public bool) error {
	if !finite(f.Host.Score) {
		f.Host.Score = 0
	}
	stored := file[outgoing](dir)
	stored.Public = public
	return stored.Replace(outgoing{document: document{Feed: f, Written: currentUptime()}, buffer: &w.buffer})
}

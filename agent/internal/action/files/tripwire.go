package files

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/state"
	"homeostat/internal/state/statefile"
)

// tripwire compares files with their recorded checksums.
type tripwire struct {
	survey *survey
	// recorded is nil in the first run. A path's sum is emptied once it has been checked.
	recorded state.Checksums
	updates  state.Checksums
}

func (s *survey) newTripwire() (*tripwire, error) {
	recorded, err := state.ReadChecksums(s.host.Dirs, s.path)
	if errors.Is(err, statefile.ErrDamaged) {
		s.submit(plan.Step{Object: s.path, Err: fmt.Errorf("%w, so changes since the last run cannot be told; checksums are recorded anew", err)})
		err = nil
	}
	return &tripwire{survey: s, recorded: recorded, updates: state.Checksums{}}, err
}

func (t *tripwire) check(ctx context.Context, e safefs.Entry) {
	before, known := t.recorded[e.Path]
	if known && before == "" || t.updates[e.Path] != "" { // Links may lead to one file twice.
		return
	}
	if known {
		t.recorded[e.Path] = ""
	}
	sum, err := state.Checksum(ctx, e)
	switch {
	case err != nil:
		t.survey.submit(plan.Step{Object: e.Path, Err: err})
	case !known:
		t.updates[e.Path] = sum
		if t.recorded != nil {
			t.trip(e.Path, "the file is new")
		}
	case sum != before && t.survey.updateSums:
		t.updates[e.Path] = sum
		t.trip(e.Path, "the content has changed since its checksum was recorded")
	case sum != before:
		t.trip(e.Path, "the content has changed since its checksum was recorded; to accept that, run once with ChecksumUpdates = ( on )")
	}
}

func (t *tripwire) trip(path, what string) {
	t.survey.noticed = true
	t.survey.submit(plan.Step{Object: path, Wrong: what})
}

// finish reports the files that are gone, and submits the new record.
func (t *tripwire) finish() {
	s := t.survey
	maps.DeleteFunc(t.recorded, func(_, sum string) bool { return sum == "" })
	for _, path := range slices.Sorted(maps.Keys(t.recorded)) {
		// One that is still there belongs to another rule on the same path.
		if e, err := s.host.FS.Lstat(path); err == nil && e.Type == safefs.Plain && e.Path == path {
			continue
		}
		if s.updateSums || s.purgeSums {
			t.updates[path] = ""
			t.trip(path, "the file is gone")
		} else {
			t.trip(path, "the file is gone; to accept that, run once with ChecksumPurge = ( on )")
		}
	}
	if len(t.updates) > 0 || t.recorded == nil {
		result := s.host.Submit(plan.Step{Object: s.path, Changes: []plan.Change{plan.RecordChecksums{Subject: s.path, Sums: t.updates}}})
		s.failed = s.failed || result.Err != nil
	}
}

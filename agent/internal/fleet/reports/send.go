package reports

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"homeostat/agent/internal/fleet/peer"
	"homeostat/agent/internal/runlog"
	"homeostat/internal/exchange/feed"
)

const markBytes = 1 << 10

// ErrTrimmed means that all records arrived, but a part of the State was too large to go with them.
var ErrTrimmed = errors.New("the report leaves out")

// Send gives a hub the records of a log that it lacks, oldest first, and state with the last of them.
// What arrived before an error is not sent again. Two runs may send at once.
func Send(ctx context.Context, hub *peer.Client, log runlog.Log, state State) error {
	var last Mark
	if err := hub.Call(ctx, http.MethodGet, route, nil, &last, markBytes); err != nil {
		return err
	}
	unsaid := state.fit()
	for {
		records, more, err := batchAfter(log, last)
		if err != nil || len(records) == 0 {
			return err
		}
		report := Report{After: last, Records: records}
		if !more {
			report.State = &state
		}
		last = Mark{}
		if err := hub.Call(ctx, http.MethodPost, route, report, &last, markBytes); err != nil {
			return err
		}
		switch {
		case last.Is(report.After):
			return errors.New("the hub answered, but stored nothing")
		case !more && last.Is(MarkOf(records[len(records)-1])):
			return unsaid
		}
	}
}

// fit leaves out what a hub would refuse, so that the records still arrive.
func (s *State) fit() (err error) {
	if sizeOf(s.Classes) > stateBytes {
		s.Classes, err = nil, fmt.Errorf("%w the classes, which are over %d KiB", ErrTrimmed, stateBytes>>10)
	}
	if sizeOf(s.Daemon) > stateBytes {
		s.Daemon, err = feed.Account{}, fmt.Errorf("%w the daemon's account, which is over %d KiB", ErrTrimmed, stateBytes>>10)
	}
	return err
}

// batchAfter returns the next records for a hub whose last is given, as they may leave the host.
func batchAfter(log runlog.Log, last Mark) (batch []runlog.Record, more bool, err error) {
	first, err := successor(log, last)
	if err != nil {
		return nil, false, err
	}
	bytes := 0
	err = log.From(first, func(r runlog.Record) bool {
		r = r.Public()
		size := sizeOf(r)
		if size > recordBytes {
			r = withoutDiffs(r)
		}
		if bytes += size; len(batch) > 0 && bytes > batchBytes {
			more = true
			return false
		}
		batch = append(batch, r)
		return true
	})
	return batch, more, err
}

// successor returns the number of the first record that a hub lacks.
func successor(log runlog.Log, last Mark) (first uint64, err error) {
	found := last.Sequence == 0
	err = log.From(last.Sequence, func(r runlog.Record) bool {
		found = found || MarkOf(r).Is(last)
		return false
	})
	if found || err != nil {
		return last.Sequence + 1, err
	}
	// The host has lost that record: it was dropped, or went with a power cut or a restored disk. If none
	// is later by number or by time, the clock has gone back too, and only the newest is surely new.
	err = log.From(0, func(r runlog.Record) bool {
		first = r.Sequence
		return r.Sequence <= last.Sequence && !r.Started.After(last.Started)
	})
	return first, err
}

func withoutDiffs(r runlog.Record) runlog.Record {
	for _, list := range []*[]runlog.Finding{&r.Repairs, &r.Wrong, &r.Cleared} {
		*list = slices.Clone(*list)
		for i, f := range *list {
			if f.Diff != "" {
				(*list)[i].Diff, (*list)[i].NoDiff = "", "the record is too large to send; see envagent history on the host"
			}
		}
	}
	return r
}

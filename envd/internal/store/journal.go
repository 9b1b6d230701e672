package store

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"homeostat/internal/atomicfile"
	"homeostat/internal/checkedjson"
)

const journalVersion = 1

// Period is a stretch of time that stays in history but is not learned.
type Period struct {
	// From is inclusive, To exclusive.
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	// Observables are the names that it applies to. None means all.
	Observables []string `json:"observables,omitempty"`
	Reason      string   `json:"reason"`
}

// Periods is never changed once handed out, so any goroutine may use it.
type Periods []Period

// Covers reports whether the observable's sample at t is not to be learned.
func (ps Periods) Covers(name string, t time.Time) bool {
	for i := range ps {
		p := &ps[i]
		if !t.Before(p.From) && t.Before(p.To) && (len(p.Observables) == 0 || slices.Contains(p.Observables, name)) {
			return true
		}
	}
	return false
}

// Journal is the durable list of periods not to learn.
type Journal struct {
	folder  *Folder
	periods Periods
	unsaved bool
	// damaged is set while the file on disk has lines that could not be read.
	damaged bool
}

// journalLine is one line of the file. Lines stand alone, so that damage costs only those it touches.
type journalLine struct {
	Version int `json:"version"`
	Period
}

// OpenJournal reads the journal, keeping every line that is readable.
func (f *Folder) OpenJournal() (*Journal, error) {
	data, err := os.ReadFile(f.path(journalFile))
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	emptied := err == nil && len(data) == 0 // Save leaves no file rather than an empty one.
	j := &Journal{folder: f, damaged: emptied, unsaved: emptied}
	for text := range bytes.Lines(data) {
		var line journalLine
		switch err := checkedjson.Unmarshal(text, &line); {
		case err == nil && line.Version > journalVersion:
			return nil, fmt.Errorf("%s was written by a newer envd; upgrade, or move it away", f.path(journalFile))
		case err != nil || !line.To.After(line.From):
			j.damaged, j.unsaved = true, true
		default:
			j.periods = append(j.periods, line.Period)
		}
	}
	return j, nil
}

// Periods returns the periods recorded so far.
func (j *Journal) Periods() Periods { return j.periods }

// Add puts a period in force. Save makes it durable.
func (j *Journal) Add(p Period) {
	j.periods, j.unsaved = append(slices.Clip(j.periods), p), true
}

// Remove takes the period at index i out of force. Save makes that durable.
func (j *Journal) Remove(i int) {
	j.periods, j.unsaved = slices.Delete(slices.Clone(j.periods), i, i+1), true
}

// Save writes the journal if it has changed. After a failure, call it again later.
func (j *Journal) Save() error {
	if !j.unsaved {
		return nil
	}
	var data []byte
	for _, p := range j.periods {
		line, err := checkedjson.Marshal(journalLine{journalVersion, p})
		if err != nil {
			return err
		}
		data = append(append(data, line...), '\n')
	}
	path := j.folder.path(journalFile)
	if j.damaged {
		if err := j.folder.setAsideDamaged(path); err != nil {
			return err
		}
		j.damaged = false
	}
	var err error
	if len(data) > 0 {
		err = j.folder.WithReserve(func() error { return atomicfile.Write(path, data, 0o600) })
	} else if err = os.Remove(path); err == nil || errors.Is(err, os.ErrNotExist) {
		err = syncDir(j.folder.dir)
	}
	j.unsaved = err != nil
	return err
}

package store

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"

	"homeostat/internal/series"
	"homeostat/internal/state/atomicfile"
	"homeostat/internal/state/statefile"
)

const journalVersion = 1

// Journal is the durable list of periods not to learn. Each is a line that stands alone, so that
// damage costs only those that it touches.
type Journal struct {
	folder  *Folder
	periods series.Periods
	unsaved bool
	// damaged is set while the file on disk has lines that could not be read.
	damaged bool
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
		var period series.Period
		switch _, err := statefile.Unmarshal(text, journalVersion, &period); {
		case errors.Is(err, statefile.ErrNewer):
			return nil, fmt.Errorf("%s is %w", f.path(journalFile), err)
		case err != nil || !period.To.After(period.From):
			j.damaged, j.unsaved = true, true
		default:
			j.periods = append(j.periods, period)
		}
	}
	return j, nil
}

// Periods returns the periods recorded so far.
func (j *Journal) Periods() series.Periods { return j.periods }

// Add puts a period in force. Save makes it durable.
func (j *Journal) Add(p series.Period) {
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
		line, err := statefile.Marshal(journalVersion, p)
		if err != nil {
			return err
		}
		data = append(data, line...)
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

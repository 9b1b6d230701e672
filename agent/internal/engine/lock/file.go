package lock

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/sys/unix"

	"homeostat/internal/state/statefile"
)

// The file is a header of recordSize bytes, and then a record for each rule and policy, in order of first use.
const (
	headerFormat = "homeostat locks %d\n"
	version      = 1
	maxRecords   = 1 << 18
	maxBytes     = (maxRecords + 1) * recordSize

	// presence is the byte on which every agent has a shared lock. Records move only when one agent
	// has it alone.
	presence = 0
	// growth is the byte that is locked to add a record.
	growth = 1
)

// load indexes the file. An agent that is alone first clears it of damage and of forgotten rules.
func (t *Table) load() error {
	if t.DryRun {
		_, _, err := t.scan()
		return err
	}
	alone, err := t.try(presence, unix.F_WRLCK)
	if err == nil && !alone {
		err = t.await(presence, unix.F_RDLCK)
	}
	if err != nil {
		return err
	}
	live, untidy, err := t.scan()
	if err != nil || !alone {
		return err
	}
	if untidy {
		t.report(t.rewrite(live))
	}
	return t.await(presence, unix.F_RDLCK)
}

// scan indexes the whole file, and returns the records that are worth keeping.
func (t *Table) scan() (live []record, untidy bool, err error) {
	data, err := t.readFrom(0)
	if err != nil || len(data) == 0 {
		return nil, true, err
	}
	found := decodeHeader(data)
	if found > version {
		return nil, false, fmt.Errorf("%s is %w, in format %d; upgrade, or remove the file", t.file.Name(), statefile.ErrNewer, found)
	}
	records, damaged := t.index(data[min(recordSize, len(data)):])
	if damaged = damaged || found != version; damaged {
		t.Warn(t.file.Name() + " is damaged, so some rules may run before their IfElapsed has passed")
	}
	count, now := len(records), t.Now()
	live = slices.DeleteFunc(records, func(r record) bool { return r.outdated(now) })
	if count >= maxRecords { // The newer half stays.
		slices.SortFunc(live, func(a, b record) int { return cmp.Compare(b.finished, a.finished) })
		live = live[:min(len(live), maxRecords/2)]
	}
	return live, damaged || len(live) < count, nil
}

// index notes the records in data, which was read at t.end.
func (t *Table) index(data []byte) (records []record, damaged bool) {
	if len(t.offsets) == 0 {
		t.offsets = make(map[key]int64, len(data)/recordSize)
	}
	records = make([]record, 0, len(data)/recordSize)
	for ; len(data) >= recordSize; data = data[recordSize:] {
		r, intact := decode(data)
		if !intact { // Another agent may have been writing it.
			r, intact = t.readAt(t.end)
		}
		if intact {
			t.offsets[r.key] = t.end
			records = append(records, r)
		}
		damaged = damaged || !intact
		t.end += recordSize
	}
	return records, damaged || len(data) > 0
}

// rewrite works in place, since the file's locks must stay. If it is cut short, each record is
// still there at least once.
func (t *Table) rewrite(records []record) error {
	data := slices.Grow(encodeHeader(version), len(records)*recordSize)
	for _, r := range records {
		encoded := r.encode()
		data = append(data, encoded[:]...)
	}
	if _, err := t.file.WriteAt(data, 0); err != nil {
		return err
	}
	t.offsets, t.end = map[key]int64{}, recordSize
	t.index(data[recordSize:])
	return t.file.Truncate(t.end)
}

func (t *Table) readFrom(offset int64) ([]byte, error) {
	size, err := t.file.Seek(0, io.SeekEnd)
	if size = min(size, maxBytes); err != nil || size <= offset {
		return nil, err
	}
	data := make([]byte, size-offset)
	n, err := t.file.ReadAt(data, offset)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return data[:n], err
}

func (t *Table) readAt(offset int64) (r record, intact bool) {
	var data [recordSize]byte
	n, _ := t.file.ReadAt(data[:], offset) // A short record is not intact.
	return decode(data[:n])
}

// catchUp indexes the records that other agents have added.
func (t *Table) catchUp() error {
	data, err := t.readFrom(t.end)
	t.index(data)
	return err
}

// read returns a rule's record, which is blank if there is none.
func (t *Table) read(k key) (record, error) {
	if t.offsets[k] == 0 {
		if err := t.catchUp(); err != nil {
			return record{}, err
		}
	}
	if offset := t.offsets[k]; offset != 0 {
		if r, intact := t.readAt(offset); intact && r.key == k {
			return r, nil
		}
	}
	return record{key: k}, nil
}

// write stores the record of a rule whose lock is held. Failure does not stop the rule, which may
// be the one that frees the disk.
func (t *Table) write(r record) {
	data := r.encode()
	if offset := t.offsets[r.key]; offset != 0 {
		_, err := t.file.WriteAt(data[:], offset)
		t.report(err)
	} else if !t.unwritable {
		t.report(t.add(r.key, data[:]))
	}
}

func (t *Table) add(k key, data []byte) error {
	if err := t.await(growth, unix.F_WRLCK); err != nil {
		return err
	}
	defer t.try(growth, unix.F_UNLCK) //nolint:errcheck // Closing the file unlocks it too.
	if err := t.catchUp(); err != nil {
		return err
	}
	if t.end >= maxBytes {
		return fmt.Errorf("%s is full, with %d rules", t.file.Name(), maxRecords)
	}
	if _, err := t.file.WriteAt(data, t.end); err != nil {
		return err
	}
	t.offsets[k] = t.end
	t.end += recordSize
	return nil
}

func (t *Table) report(err error) {
	if err != nil && !t.unwritable {
		t.unwritable = true
		t.Warn(fmt.Sprintf("IfElapsed and ExpireAfter may not hold for the rules of this run: %v", err))
	}
}

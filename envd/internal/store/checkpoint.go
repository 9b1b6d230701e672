package store

import (
	"bytes"
	"encoding"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"time"

	"homeostat/internal/series"
	"homeostat/internal/state/atomicfile"
)

// The file is the magic, a version, length-prefixed parts (a JSON header, then each model in the
// header's order), and a CRC-32 of all before it. Numbers are 32 bits, big-endian.
const (
	checkpointMagic   = "HMSTCKPT"
	checkpointVersion = 1
)

var errDamagedCheckpoint = errors.New("the checkpoint is damaged")

// Checkpoint is what was learned up to one moment.
type Checkpoint struct {
	// Through is the time of the newest round that the models have seen.
	Through time.Time `json:"through"`
	// Periods is how many entries of the journal the models honour.
	Periods int           `json:"periods"`
	Series  []SavedSeries `json:"series"`
	// Host is the saved form of the model of all series together.
	Host []byte `json:"host,omitempty"`
}

// SavedSeries is one observable in a checkpoint.
type SavedSeries struct {
	// Observable is as the sensor last gave it, and stands in while the sensor does not.
	series.Observable
	// Calendar identifies the time zone and holidays that the model was folded by.
	Calendar string `json:"calendar"`
	// Absent is for how much sampling time the observable has not existed.
	Absent time.Duration `json:"absent,omitempty"`
	// Schedule is what the model knows of the calendar, apart, so that it outlasts a change of the learner.
	Schedule []byte `json:"schedule,omitempty"`
	// Forecast is the saved form of that for running out, if it has one.
	Forecast []byte `json:"forecast,omitempty"`
	// Model is what SaveCheckpoint encodes, and State what LoadCheckpoint found.
	Model encoding.BinaryAppender `json:"-"`
	State []byte                  `json:"-"`
}

// SaveCheckpoint replaces the checkpoint, whole or not at all.
func (f *Folder) SaveCheckpoint(c Checkpoint) error {
	if err := f.CheckRoom(); err != nil {
		return err
	}
	header, err := json.Marshal(c)
	if err != nil {
		return err
	}
	var data, state []byte
	if previous, err := os.Stat(f.path(checkpointFile)); err == nil {
		data = make([]byte, 0, previous.Size()*9/8)
	}
	data = append(data, checkpointMagic...)
	data = appendPart(binary.BigEndian.AppendUint32(data, checkpointVersion), header)
	for _, s := range c.Series {
		if state, err = s.Model.AppendBinary(state[:0]); err != nil {
			return err
		}
		data = appendPart(data, state)
	}
	data = binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data))
	if err := atomicfile.Write(f.path(checkpointFile), data, 0o600); err != nil {
		return err
	}
	if err := os.Remove(f.path(outdatedFile)); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}

// Outdate records, until the next SaveCheckpoint, that the saved models no longer follow from
// history. Call it before the change, so that no crash can come between.
func (f *Folder) Outdate() error { return atomicfile.Write(f.path(outdatedFile), nil, 0o600) }

// Outdated reports whether Outdate was called after the last SaveCheckpoint.
func (f *Folder) Outdated() bool {
	_, err := os.Lstat(f.path(outdatedFile))
	return err == nil
}

// LoadCheckpoint returns an empty checkpoint if there is none, or with an error that says why
// it is of no use. A damaged one is set aside.
func (f *Folder) LoadCheckpoint() (Checkpoint, error) {
	data, err := os.ReadFile(f.path(checkpointFile))
	if errors.Is(err, os.ErrNotExist) {
		return Checkpoint{}, nil
	} else if err != nil {
		return Checkpoint{}, err
	}
	c, err := decodeCheckpoint(data)
	if errors.Is(err, errDamagedCheckpoint) {
		err = errors.Join(err, f.setAsideDamaged(f.path(checkpointFile)))
	}
	return c, err
}

func decodeCheckpoint(data []byte) (Checkpoint, error) {
	body, ok := bytes.CutPrefix(data, []byte(checkpointMagic))
	end := len(data) - 4
	if !ok || len(body) < 8 || crc32.ChecksumIEEE(data[:end]) != binary.BigEndian.Uint32(data[end:]) {
		return Checkpoint{}, errDamagedCheckpoint
	}
	if version := binary.BigEndian.Uint32(body); version != checkpointVersion {
		return Checkpoint{}, fmt.Errorf("the checkpoint has format %d, and this envd reads %d", version, checkpointVersion)
	}
	var c Checkpoint
	header, rest, ok := cutPart(body[4 : len(body)-4])
	if !ok || json.Unmarshal(header, &c) != nil {
		return Checkpoint{}, errDamagedCheckpoint
	}
	for i := range c.Series {
		if c.Series[i].State, rest, ok = cutPart(rest); !ok {
			return Checkpoint{}, errDamagedCheckpoint
		}
	}
	return c, nil
}

func appendPart(data, part []byte) []byte {
	return append(binary.BigEndian.AppendUint32(data, uint32(len(part))), part...)
}

func cutPart(data []byte) (part, rest []byte, ok bool) {
	if len(data) < 4 || uint64(binary.BigEndian.Uint32(data)) > uint64(len(data)-4) {
		return nil, nil, false
	}
	end := 4 + int(binary.BigEndian.Uint32(data))
	return data[4:end], data[end:], true
}

package store

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"log/slog"
	"slices"
	"testing"

	"github.com/prometheus/prometheus/tsdb/chunks"
	"github.com/prometheus/prometheus/tsdb/record"
	"github.com/stretchr/testify/require"
)

// FuzzFiles reads the same bytes as a checkpoint and as the log, with and without a right checksum.
func FuzzFiles(f *testing.F) {
	f.Add(appendPart(appendPart(nil, []byte(`{"series":[{"name":"a"}]}`)), []byte("model")))
	f.Add([]byte("\x01\x00\x00\x00\x00\x00\x00\x00\x01\x01\x08__name__\x01a"))
	f.Add(append([]byte{2}, make([]byte, 26)...))
	f.Add([]byte("\x01000000\x84\x84\x84\x84\x8400"))
	f.Add([]byte("\x0100000000\xff\xff\xff\xff\xff\xff\x01"))                 // More labels than bytes.
	f.Add([]byte("\x0100000000\x01\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01")) // A label longer than an int can say.
	f.Fuzz(func(t *testing.T, data []byte) {
		sealed := append(binary.BigEndian.AppendUint32([]byte(checkpointMagic), checkpointVersion), data...)
		c, err := decodeCheckpoint(binary.BigEndian.AppendUint32(sealed, crc32.ChecksumIEEE(sealed)))
		if err != nil {
			require.ErrorIs(t, err, errDamagedCheckpoint)
		}
		for _, s := range c.Series {
			require.True(t, bytes.Contains(data, appendPart(nil, s.State)))
		}

		framed := binary.BigEndian.AppendUint16([]byte{fragmentWhole}, uint16(len(data)))
		framed = append(binary.BigEndian.AppendUint32(framed, crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli))), data...)
		r := walReader{
			wal:     &wal{declared: map[chunks.HeadSeriesRef]string{}},
			known:   map[chunks.HeadSeriesRef]string{0: "known"},
			decoder: record.NewDecoder(nil, slog.New(slog.DiscardHandler)),
		}
		r.visit = func(name string, _ int64, _ float64) {
			require.True(t, name == "known" || bytes.Contains(data, []byte(name)), name)
		}
		r.segment(framed)
		r.segment(slices.Clone(data))
	})
}

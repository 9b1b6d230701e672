package timeline

import (
	"encoding/binary"
	"hash/crc32"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/internal/series"
)

// FuzzFrames reads two bodies as a file with right checksums, and the first as a file by itself. A daemon must be able
// to go on after whatever it takes for whole.
func FuzzFrames(f *testing.F) {
	r, x := newRecording(f), series.Observable{Name: "x", Description: "A number", LimitAbove: new(5.0)}
	var bodies [][]byte
	for n, value := range []float64{1, 9} {
		require.NoError(f, r.sample(time.Duration(n)*time.Minute, 3, x.Is(value)))
		bodies = append(bodies, slices.Clone(r.coder.data))
	}
	f.Add(bodies[0], bodies[1])
	f.Fuzz(func(t *testing.T, first, second []byte) {
		new(coder).read(append([]byte(header), first...), func(*Frame) bool { return true })
		data := []byte(header)
		for _, body := range [][]byte{first, second} {
			data = append(binary.AppendUvarint(data, uint64(len(body))), body...)
			data = binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(body))
		}
		(&coder{processesOnly: true}).read(data, func(*Frame) bool { return true })
		if !new(coder).read(data, func(frame *Frame) bool {
			require.LessOrEqual(t, len(frame.Marks)+len(frame.Processes)+len(frame.Changes), len(data))
			return true
		}) {
			return
		}
		next := newRecording(t)
		require.NoError(t, os.Mkdir(next.daemonDir+"/timeline", 0o700))
		require.NoError(t, os.WriteFile(next.daemonDir+"/timeline/"+monday.Format(nameLayout), data, 0o600))
		require.NoError(t, next.sample(time.Hour, 0, x.Is(2)))
		found := false
		require.NoError(t, Scan(t.Context(), next.daemonDir, monday, func(frame *Frame) bool {
			found = found || frame.Time.Equal(monday.Add(time.Hour)) && len(frame.Processes) == 1 && frame.Processes[0].Command == "1"
			return true
		}))
		require.True(t, found)
	})
}

package learn_test

import (
	"encoding/binary"
	"hash/crc32"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"homeostat/learn"
)

func TestStateIsSmall(t *testing.T) {
	t.Parallel()
	busy, _ := trained(learn.Settings{})
	idle := learn.New(learn.Settings{})
	feed(idle, constant(0), period{0, 7 * week}, 5*time.Minute)
	if busy, idle := len(marshal(t, busy)), len(marshal(t, idle)); busy > 16<<10 || idle > 3<<10 {
		t.Errorf("a busy series takes %d bytes and an idle one %d", busy, idle)
	}
}

func TestRestoreRefusesWhatItCannotRead(t *testing.T) {
	t.Parallel()
	m, _ := trained(learn.Settings{})
	good := marshal(t, m)
	for _, c := range []struct {
		data []byte
		want string
	}{
		{nil, "damaged"},
		{good[:len(good)-1], "damaged"},
		{append(good[:len(good):len(good)], 0), "damaged"},
		{slices.Concat(good[:900], []byte{^good[900]}, good[901:]), "damaged"},
		{append([]byte{1}, good[1:]...), "version 1"},
	} {
		if _, err := learn.Restore(c.data, learn.Settings{}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%d bytes: got %v, want %q", len(c.data), err, c.want)
		}
	}
}

// FuzzRestore checks that no state that Restore accepts can crash or hang the model.
func FuzzRestore(f *testing.F) {
	m := learn.New(learn.Settings{})
	feed(m, constant(1), period{0, day}, time.Minute)
	data, _ := m.MarshalBinary()
	f.Add(data[:len(data)-crc32.Size])
	h := newSimulation(5, rand.New(rand.NewPCG(1, 1)), nil)
	h.run(period{0, day}, 5*time.Minute)
	data, _ = h.host.MarshalBinary()
	f.Add(data[:len(data)-crc32.Size])
	f.Fuzz(func(_ *testing.T, data []byte) {
		data = binary.LittleEndian.AppendUint32(slices.Clone(data), crc32.ChecksumIEEE(data))
		if m, err := learn.Restore(data, learn.Settings{}); err == nil {
			feed(m, office, period{2 * day, 2*day + time.Hour}, time.Minute)
			m.Accept()
			m.Distribution()
		}
		if host, err := learn.RestoreHost(data, learn.HostSettings{}); err == nil {
			h.host = host
			h.run(period{day, day + 3*time.Hour}, 5*time.Minute)
		}
	})
}

// FuzzSchedule checks that no schedule that a model accepts can crash or hang it.
func FuzzSchedule(f *testing.F) {
	m := learn.New(learn.Settings{})
	feed(m, every(36*time.Hour), period{0, 14 * day}, 10*time.Minute)
	data := m.Schedule()
	f.Add(data[:len(data)-crc32.Size])
	f.Fuzz(func(_ *testing.T, data []byte) {
		m := learn.New(learn.Settings{})
		if m.SetSchedule(binary.LittleEndian.AppendUint32(slices.Clone(data), crc32.ChecksumIEEE(data))) == nil {
			feed(m, every(36*time.Hour), period{14 * day, 16 * day}, 20*time.Minute).explainLast(m)
			m.Schedule()
		}
	})
}

// BenchmarkObserve reports the cost of one sample, and the heap that one busy model holds.
func BenchmarkObserve(b *testing.B) {
	for _, interval := range []time.Duration{time.Minute, 5 * time.Minute} {
		b.Run(interval.String(), func(b *testing.B) {
			values, noisy := make([]float64, week/interval), shape(office).counted(rand.New(rand.NewPCG(1, 1)))
			for i := range values {
				values[i] = noisy(time.Duration(i) * interval)
			}
			m, _ := trained(learn.Settings{})
			at, i := origin().Add(6*week), 0
			b.ReportAllocs()
			for b.Loop() {
				m.Observe(at, values[i%len(values)])
				at, i = at.Add(interval), i+1
			}
			b.ReportMetric(heapOfOneModel(), "B/model")
		})
	}
}

func heapOfOneModel() float64 {
	var before, after runtime.MemStats
	models := make([]*learn.Model, 1000)
	runtime.GC()
	runtime.ReadMemStats(&before)
	for i := range models {
		models[i] = learn.New(learn.Settings{})
		feed(models[i], office, period{0, time.Hour}, time.Minute)
	}
	runtime.GC()
	runtime.ReadMemStats(&after)
	runtime.KeepAlive(models)
	return float64(after.HeapAlloc-before.HeapAlloc) / float64(len(models))
}

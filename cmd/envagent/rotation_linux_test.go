package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"homeostat/internal/testutil/testenv"
)

// eachOpenLog holds ROOT/log open in each way, in the temporary folder and on a tmpfs, whose files cannot be cut.
func eachOpenLog(t *testing.T, test func(*testing.T, site, *os.File)) {
	for place, folder := range map[string]string{"disk": "", "tmpfs": "/dev/shm"} {
		for way, flags := range map[string]int{"appending": os.O_APPEND, "at its own offset": 0} {
			t.Run(place+" "+way, func(t *testing.T) {
				s := newSite(t, testenv.Binary(t, "envagent"))
				var err error
				s.root, err = os.MkdirTemp(folder, "homeostat-test") //nolint:usetesting // It must lie on that file system.
				require.NoError(t, err)
				defer os.RemoveAll(s.root)
				log, err := os.OpenFile(s.root+"/log", os.O_WRONLY|os.O_CREATE|flags, 0o600)
				require.NoError(t, err)
				defer log.Close()
				test(t, s, log)
			})
		}
	}
}

func (s site) text(name string) string {
	data, err := os.ReadFile(s.root + "/" + name)
	require.NoError(s.t, err)
	return string(data)
}

func TestRotationLosesNoLineOfABusyWriter(t *testing.T) {
	eachOpenLog(t, func(t *testing.T, s site, log *os.File) {
		var stop atomic.Bool
		written := make(chan int)
		fmt.Fprintln(log, 0)
		go func() {
			n := 1
			for ; !stop.Load(); n++ {
				if fmt.Fprintln(log, n); n%1000 == 0 {
					time.Sleep(time.Millisecond)
				}
			}
			written <- n
		}()
		s.setPolicy(`control: actionsequence = ( disable ) disable: ROOT/log rotate=9`)
		for range 3 {
			assert.Equal(t, "repaired", s.run("-K")[0].Outcome)
		}
		stop.Store(true)
		want, next := <-written, 0
		for line := range strings.FieldsSeq(s.text("log.3") + s.text("log.2") + s.text("log.1") + strings.TrimLeft(s.text("log"), "\x00")) {
			if line != strconv.Itoa(next) {
				require.Failf(t, "a line is lost, cut or repeated", "%.40q is in place of %d", line, next)
			}
			next++
		}
		assert.Equal(t, want, next)
	})
}

func TestWhatRotationLeavesUnderAnIdleWriterTakesNoRoomAndCountsAsEmpty(t *testing.T) {
	eachOpenLog(t, func(t *testing.T, s site, log *os.File) {
		before := strings.Repeat("before\n", 100_000)
		fmt.Fprint(log, before)
		s.setPolicy(`control: actionsequence = ( disable ) disable: ROOT/log rotate=2`)
		assert.Equal(t, "repaired", s.run("-K")[0].Outcome)
		assert.Equal(t, "kept", s.run("-K")[0].Outcome)
		var left unix.Stat_t
		require.NoError(t, unix.Fstat(int(log.Fd()), &left))
		assert.Less(t, left.Blocks*512, int64(len(before)/10))

		fmt.Fprintln(log, "after")
		s.setPolicy(`control: actionsequence = ( disable ) disable: ROOT/log rotate=2 size=>1k`)
		assert.Equal(t, "kept", s.run("-K")[0].Outcome)
		require.NoError(t, log.Close())
		s.setPolicy(`control: actionsequence = ( disable ) disable: ROOT/log rotate=2`)
		s.run("-K")
		assert.True(t, before == s.text("log.2"))
		assert.Equal(t, "after\n", strings.TrimPrefix(s.text("log.1"), "\n"))
		assert.Empty(t, s.text("log"))
	})
}

func TestRotationKeepsTheZerosThatABinaryLogStartsWith(t *testing.T) {
	s := newSite(t, testenv.Binary(t, "envagent"))
	const records = "\x00\x00\x00\x01a\x00\x00\x00\x01b"
	writeFile(t, s.root+"/log", records)
	s.setPolicy(`control: actionsequence = ( disable ) disable: ROOT/log rotate=2`)
	s.run()
	assert.Equal(t, records, s.text("log.1"))
}

func TestEachRotationOfAnOpenBinaryLogTakesOnlyTheRoomOfWhatIsNew(t *testing.T) {
	eachOpenLog(t, func(t *testing.T, s site, log *os.File) {
		records := strings.Repeat("\x00\x00\x00\x01record\x00", 10_000)
		s.setPolicy(`control: actionsequence = ( disable ) IfElapsed = ( 0 ) disable: ROOT/log rotate=2`)
		for generation := range 3 {
			_, err := log.WriteString(records)
			require.NoError(t, err)
			s.run()
			require.Equal(t, strings.Repeat("\x00", generation*len(records))+records, s.text("log.1"))
			var stat syscall.Stat_t
			require.NoError(t, syscall.Stat(s.root+"/log.1", &stat))
			require.Less(t, stat.Blocks*512, int64(len(records)*3/2))
		}
	})
}

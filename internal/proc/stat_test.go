package proc_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"homeostat/internal/proc"
)

const fields = ") S 3 4 0 34816 -1 2097216 0 40 0 0 1 2 3 4 0 -5 6 0 555 8192 2 18446744073709551615 0\n"

func FuzzAnyNameLeavesTheFieldsInPlace(f *testing.F) {
	for _, name := range []string{"", "nginx", "a) Z 9 (\n", ") S 1 2", "\xff"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		_, _ = proc.ParseStat([]byte(name))
		got, err := proc.ParseStat([]byte("7 (" + name + fields))
		require.NoError(t, err)
		require.Equal(t, proc.Stat{
			Name: []byte(name), State: 'S', Parent: 3, Group: 4, Terminal: 34816, KernelThread: true, Nice: -5, Threads: 6,
			Virtual: 8192, ResidentPages: 2, Ticks: 3, ChildTicks: 7, ChildFaults: 40, Started: 555,
		}, got)
	})
}

func TestTextThatIsCutShortIsRefused(t *testing.T) {
	whole := "7 (a" + fields
	for end := range len(whole) - len("18446744073709551615 0\n") {
		_, err := proc.ParseStat([]byte(whole[:end]))
		require.ErrorIs(t, err, proc.ErrMalformed, whole[:end])
	}
}

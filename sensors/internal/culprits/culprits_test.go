package culprits

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/internal/exchange/evidence"
)

func TestANameCannotForgeTheRestOfAStatus(t *testing.T) {
	p, err := parseStat(7, []byte("7 (a) Z 9 (\n) S 3 0 0 0 0 0 0 40 0 0 1 2 3 4 0 0 1 0 555 0 0 0\n"))
	require.NoError(t, err)
	assert.Equal(t, process{pid: 7, parent: 3, name: "a) Z 9 (\n", started: 555, ticks: 10, childFaults: 40, threads: 1}, *p)
	_, err = parseStat(7, []byte("7 (a) S 3"))
	assert.Error(t, err)
}

func TestCollectedChildrenCountOnlyForWhatTheyDidDuringTheLook(t *testing.T) {
	l := Look{span: time.Second,
		first:  table{1: {pid: 1, name: "make", ticks: 5}, 2: {pid: 2, parent: 1, name: "cc", ticks: 9000}, 3: {pid: 3, name: "old", ticks: 70}},
		second: table{1: {pid: 1, name: "make", ticks: 9045, childFaults: 50_000}, 3: {pid: 3, name: "reborn", started: 8, ticks: 10}},
	}
	report := l.Rank(Focus{By: evidence.CPU}, nil, time.Time{})
	assert.Equal(t, []evidence.Share{{Name: "make", Value: 40}, {Name: "reborn", Value: 10}}, report.Commands)
	assert.Equal(t, []evidence.Share{{Name: "make"}}, report.Forkers)
}

func TestWhatWasKeptFromTheLookIsSaid(t *testing.T) {
	l := Look{span: time.Second, hidden: true, cut: true, denied: 12}
	unseen := strings.Join(l.Rank(Focus{By: evidence.Disk}, nil, time.Time{}).Unseen, "\n")
	assert.Regexp(t, `(?s)gid= option.*12 processes.*CAP_SYS_PTRACE.*lack of time`, unseen)
}

package attribute

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/plan"
)

func TestModes(t *testing.T) {
	for _, c := range []struct {
		text             string
		has, file, inDir uint32
	}{
		{"644", 0o7777, 0o644, 0o755},
		{"0640", 0, 0o640, 0o750},
		{"2775", 0, 0o2775, 0o2775},
		{"0", 0o644, 0, 0},
		{"+111", 0o600, 0o711, 0o711},
		{"-022", 0o666, 0o644, 0o644},
		{"u+rw,go-w", 0o066, 0o644, 0o744},
		{"a+r,o-x", 0o600, 0o644, 0o754},
		{"go=", 0o2755, 0o700, 0o700},
		{"u+s-w,+t", 0o700, 0o5500, 0o5500},
		{"a+X", 0o600, 0o600, 0o711},
		{"a+X", 0o700, 0o711, 0o711},
		{"u=rwX,go=rX", 0o700, 0o755, 0o755},
		{"u=rwX,go=rX", 0o600, 0o644, 0o755},
	} {
		m, ok := parseMode(c.text)
		require.True(t, ok, c.text)
		assert.Equal(t, fmt.Sprintf("%o %o", c.file, c.inDir), fmt.Sprintf("%o %o", m.apply(c.has, false, true), m.apply(c.has, true, true)), c.text)
	}
	for _, text := range []string{"", "8", "10000", "rw", "u", "u+", "644,", "u+644", "u+q", "6 4"} {
		_, ok := parseMode(text)
		assert.False(t, ok, text)
	}
}

func TestEveryModeSettlesAtOnce(t *testing.T) {
	clauses := rapid.SliceOfN(rapid.StringMatching(`[ugoa]{0,2}([-+=][rwxXst]{1,3}){1,2}|[-+]?[0-7]{3,4}`), 1, 3)
	rapid.Check(t, func(t *rapid.T) {
		m, ok := parseMode(strings.Join(clauses.Draw(t, "clauses"), ","))
		require.True(t, ok)
		folder, rx := rapid.Bool().Draw(t, "folder"), rapid.Bool().Draw(t, "rxdirs")
		once := m.apply(rapid.Uint32Range(0, allBits).Draw(t, "bits"), folder, rx)
		assert.Equal(t, once, m.apply(once, folder, rx))
	})
}

func TestANewOwnerDoesNotInheritSetID(t *testing.T) {
	goal := Goal{uids: []int{0, 7}}
	assert.Equal(t, plan.Access{Mode: 0o755}, goal.Access(plan.Access{Mode: 0o4755, UID: 1000}, safefs.Plain))
	assert.Equal(t, plan.Access{Mode: 0o4755, UID: 7}, goal.Access(plan.Access{Mode: 0o4755, UID: 7}, safefs.Plain))
}

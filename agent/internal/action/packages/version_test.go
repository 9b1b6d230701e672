package packages

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/internal/testutil/testenv"
)

// pairs draws versions that are alike enough for their last details to decide.
func pairs(count int, pieces ...string) [][2]string {
	random := rand.New(rand.NewPCG(1, 2))
	part := func() string {
		text := "1"
		for range random.IntN(3) {
			text += pieces[random.IntN(len(pieces))]
		}
		return text
	}
	drawn := make([][2]string, count)
	for i := range drawn {
		for side := range drawn[i] {
			drawn[i][side] = []string{"", "", "", "", "0:", "1:"}[random.IntN(6)] + part() + "-" + part()
		}
	}
	return drawn
}

func TestDebianOrderIsDpkgs(t *testing.T) {
	dpkg := testenv.NeedProgram(t, "dpkg")
	for _, pair := range pairs(200, "0", "9", ".", ".0", "~", "+", "a", "Z", "-1", "99999999999999999999") {
		relation := []string{"lt", "eq", "gt"}[1+compareDebian(pair[0], pair[1])]
		assert.NoError(t, exec.Command(dpkg, "--compare-versions", pair[0], relation, pair[1]).Run(), "%s %s %s", pair[0], relation, pair[1])
	}
}

func TestRPMOrderIsRPMs(t *testing.T) {
	rpm := testenv.NeedProgram(t, "rpm")
	drawn := pairs(1000, "0", "9", ".", ".0", "~", "^", "_", "a", "Z", "99999999999999999999")
	var arguments []string
	for _, pair := range drawn {
		arguments = append(arguments, "--eval", fmt.Sprintf("%%{lua:print(rpm.vercmp(%q, %q))}", pair[0], pair[1]))
	}
	output, err := exec.Command(rpm, arguments...).Output()
	require.NoError(t, err)
	orders := strings.Fields(string(output))
	require.Len(t, orders, len(drawn))
	for i, pair := range drawn {
		assert.Equal(t, orders[i], strconv.Itoa(compareRPM(pair[0], pair[1])), "%s and %s", pair[0], pair[1])
	}
}

func TestAHyphenInAnUpstreamVersion(t *testing.T) {
	for want, order := range map[string]int{"1.0": 1, "1.0-beta": 0, "1.0-beta-2": 0, "1.0-beta-3": -1, "1.1": -1} {
		assert.Equal(t, order, compareDebian(asPreciseAs("1:1.0-beta-2", want), want), want)
	}
}

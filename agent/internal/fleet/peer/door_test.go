package peer

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestACrowdFromOneAddressIsNotTakenForALoiterer(t *testing.T) {
	d := newListener(nil, Limits{Grace: time.Minute, PerKey: 1})
	arrive := func(from string, ago time.Duration, answered bool) *connection {
		g := &connection{listener: d, from: from, since: time.Now().Add(-ago)}
		g.answered.Store(answered)
		d.open[g] = struct{}{}
		return g
	}
	mustGo := func(g *connection) bool { return d.mustClose(g, time.Now()) }

	assert.False(t, mustGo(arrive("nat", 2*time.Minute, true)), "a handshake may be slow")
	assert.False(t, mustGo(arrive("nat", 10*time.Second, false)))
	assert.True(t, mustGo(arrive("nat", 2*time.Minute, false)))
	assert.True(t, mustGo(arrive("nat", 10*time.Second, false)), "the address loiters")

	assert.True(t, arrive("nat", 0, true).identify("key"))
	late := arrive("nat", 5*time.Minute, true)
	assert.False(t, mustGo(late), "trusted keys are coming from there")
	assert.False(t, d.mustClose(arrive("nat", -time.Minute, false), time.Now().Add(70*time.Second)), "it is pardoned")
	assert.True(t, mustGo(arrive("elsewhere", 5*time.Minute, true)))
	assert.True(t, d.mustClose(late, time.Now().Add(2*time.Minute)), "they have stopped coming")
}

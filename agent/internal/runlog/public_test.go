package runlog

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAMessageLeavesTheHostWithoutWhatItQuotes(t *testing.T) {
	const cut = " (see envagent history on the host)"
	for _, c := range []struct{ section, said, sent string }{
		{"copy", "x: no space left on device", "x: no space left on device"},
		{"copy", "x: hub answers: its words", "x: hub answers" + cut},
		{"copy", "x: hub cannot read it: its words", "x: hub cannot read it" + cut},
		{"packages", "x: exit status 100", "x: exit status 100"},
		{"packages", "x: rpm failed with exit status 2: its words", "x: rpm failed with exit status 2" + cut},
		{"packages", "x: apt-get cannot install it: its words", "x: apt-get cannot install it" + cut},
		{"services", "x: the check gave exit status 3 (its: words)", "x: the check gave exit status 3" + cut},
	} {
		sent := Record{Wrong: []Finding{{Section: c.section, Object: "x", Error: c.said}}}.Public()
		assert.Equal(t, c.sent, sent.Wrong[0].Error)
	}
}

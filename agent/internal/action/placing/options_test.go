package placing

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"homeostat/agent/internal/rule"
)

func TestReadSizes(t *testing.T) {
	for text, want := range map[string]Sizes{
		"empty": {0, 0}, "3": {3072, 3072}, "3b": {3, 3}, "<1K": {0, 1023}, "<=1kbytes": {0, 1024},
		">10m": {10<<20 + 1, math.MaxInt64}, ">=2GB": {2 << 30, math.MaxInt64}, "<0": {0, -1},
	} {
		r := rule.NewReader(rule.Rule{}, nil)
		assert.Equal(t, want, ReadSizes(r, rule.Value{Text: text}, 1024), text)
		assert.Empty(t, r.Finish(), text)
	}
	for _, text := range []string{"", "m", "-1", "10x", "<>1", "9999999999999g"} {
		r := rule.NewReader(rule.Rule{}, nil)
		ReadSizes(r, rule.Value{Text: text}, 1)
		assert.Len(t, r.Finish(), 1, text)
	}
}

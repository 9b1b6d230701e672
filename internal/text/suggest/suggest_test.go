package suggest

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestNearestIgnoresLetterCase(t *testing.T) {
	assert.Equal(t, "rootprocs", Nearest("ROOTPROC", []string{"otherprocs", "rootprocs", "ROOT"}))
	assert.Empty(t, Nearest("cpu", nil))
}

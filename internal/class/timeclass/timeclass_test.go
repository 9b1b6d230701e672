package timeclass

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestClassesAreLocalButForGMT(t *testing.T) {
	assert.Equal(t,
		[]string{"Monday", "Hr09", "Min57", "Min55_00", "Q4", "Hr09_Q4", "Day7", "January", "Yr2008", "GMT_Hr7"},
		At(time.Date(2008, 1, 7, 9, 57, 0, 0, time.FixedZone("", 2*3600))))
}

func TestEveryClassThatIsSetIsValid(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for _, class := range At(time.Unix(rapid.Int64Range(86400, 1<<33).Draw(t, "time"), 0)) {
			require.True(t, Valid(class), class)
		}
	})
}

func TestSlipsLeadToTheRealClass(t *testing.T) {
	for name, want := range map[string]string{
		"Hr6": "Hr06", "hr06": "Hr06", "Hr24": "Hr23", "Hr09_Q5": "Hr09_Q4", "Min55_60": "Min55_00", "Day07": "Day7",
		"GMT_Hr09": "GMT_Hr9", "Q0": "Q1", "Yr26": "Yr2026", "monday": "Monday", "Wendesday": "Wednesday", "Sat": "Saturday",
		"arch": "", "web01": "", "sun": "", "mail": "", "Mars": "",
	} {
		meant, _ := Meant(name)
		assert.Equal(t, want, meant, name)
		assert.False(t, Valid(name), name)
	}
}

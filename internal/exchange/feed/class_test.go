package feed

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestNamesCannotLookLikeClasses(t *testing.T) {
	for _, name := range []string{"cpu0", "www_in", "diskfree_var_log", "low", "www_in_entropy"} {
		assert.NoError(t, ValidName(name))
	}
	for _, name := range []string{"", "Cpu", "0cpu", "_a", "a-b", "é", "a_high", "a_high_dev1", "a_normal", strings.Repeat("a", 201)} {
		assert.Error(t, ValidName(name), name)
	}
}

func TestLevelsNest(t *testing.T) {
	assert.Equal(t, []string{"x_normal"}, LevelClasses("x", High, Normal))
	assert.Equal(t, []string{"x_low_dev1", "x_low_dev2"}, LevelClasses("x", Low, Dev2))
	assert.Equal(t, []string{"x_high_dev1", "x_high_dev2", "x_high_dev3", "x_high_anomalous", "x_high_anomaly"},
		LevelClasses("x", High, Anomalous))
	assert.Empty(t, LevelClasses("x", "", Dev1))
}

func TestEveryClassParsesBackInAnyCase(t *testing.T) {
	names := rapid.StringMatching(`(entropy|high|dev1|[a-z]{1,3})(_(entropy|low|normal|[a-z0-9]{1,3})){0,3}`)
	rapid.Check(t, func(t *rapid.T) {
		name := names.Filter(func(name string) bool {
			return ValidName(name) == nil && ValidName(strings.TrimSuffix(name, "_entropy")) == nil
		}).Draw(t, "name")
		for _, class := range PossibleClasses(name) {
			parsed, ok := ParseClass(strings.ToUpper(class))
			require.True(t, ok && parsed.BelongsTo(name), class)
			require.Contains(t, parsed.Implied(), class)
		}
	})
}

func TestOtherNamesAreNotClasses(t *testing.T) {
	for _, name := range []string{"", "Hr06", "linux", "x_high", "x_dev1", "high_dev1", "_normal", "x_normal_dev1", "entropy_low", AnyAnomalous} {
		_, ok := ParseClass(name)
		assert.False(t, ok, name)
	}
}

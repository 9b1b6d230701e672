//go:build soak && linux

package soak

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/internal/testutil/soaktest"
)

// After a downgrade, no JSON file of a later release may be overwritten.
func TestSoakAgentNewerFormats(t *testing.T) {
	if !soaktest.Isolated(t) {
		return
	}
	s := newSite(t)
	s.gainExperience()
	restore := s.snapshot()
	files, _ := soaktest.Files(siteRoot)
	for _, path := range files {
		if !strings.Contains(path, ".json") || strings.HasSuffix(path, "/feed.json") || strings.HasSuffix(path, "/actions.json") { // They are only published.
			continue
		}
		restore()
		newer := strings.ReplaceAll(contentOf(siteRoot+"/"+path), `{"version":1,`, `{"version":2,`)
		newer = regexp.MustCompile(`,"crc32":"\w+"`).ReplaceAllString(newer, "")
		require.NoError(t, os.WriteFile(siteRoot+"/"+path, []byte(newer), 0o600))
		s.recall()
		assert.True(t, newer == contentOf(siteRoot+"/"+path), "%s was changed", path)
		if !regexp.MustCompile(`/(listing-|compared-|backups/)`).MatchString(path) { // Nothing is lost without them.
			assert.True(t, strings.Contains(s.said.String(), "upgrade"), "nothing was said of %s", path)
		}
	}
}

package oldstate

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A format that no release's folder holds has no test to keep it readable.
func TestManualAndFoldersHaveTheSameFormats(t *testing.T) {
	manual, err := os.ReadFile("../../docs/formats.md")
	require.NoError(t, err)
	formats, others, _ := strings.Cut(string(manual), "## Files without a format")
	globs := func(text string) (all []string) {
		for _, cell := range regexp.MustCompile("(?m)^\\| `[^|]*").FindAllString(text, -1) {
			all = append(all, regexp.MustCompile(`[a-z]+/[^`+"`"+`]+`).FindAllString(cell, -1)...)
		}
		return all
	}
	unused, known := globs(formats), slices.Concat(globs(formats), globs(others))
	require.NotEmpty(t, unused)
	for _, part := range []Part{Daemon, Web, Hub} {
		Each(t, part, func(t *testing.T, old State) {
			require.NoError(t, fs.WalkDir(os.DirFS(old.Root), ".", func(name string, entry fs.DirEntry, err error) error {
				if err != nil || entry.IsDir() {
					return err
				}
				covers := func(glob string) bool { // A folder's glob ends in a slash.
					depth := strings.Count(strings.TrimSuffix(glob, "/"), "/") + 1
					steps := strings.Split(name, "/")
					matched, _ := path.Match(strings.TrimSuffix(glob, "/"), path.Join(steps[:min(depth, len(steps))]...))
					return matched
				}
				assert.True(t, slices.ContainsFunc(known, covers), "docs/formats.md lacks %s", name)
				unused = slices.DeleteFunc(unused, covers)
				return nil
			}))
		})
	}
	assert.Empty(t, unused, "no release's folder has these; see make state-folder")
}

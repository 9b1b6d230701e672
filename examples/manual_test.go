package examples_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// page is a Markdown file of the manual.
type page struct {
	path string
	// prose is the text outside the blocks.
	prose  string
	blocks []block
}

// block is code, fenced or indented. A fence may give a language, and after it the name of a file.
type block struct {
	line                 int
	language, file, text string
}

func (p page) place(b block) string {
	return strings.TrimPrefix(p.path, "../") + ":" + strconv.Itoa(b.line)
}

func manual(t *testing.T) []page {
	pages := []page{readPage(t, "../README.md"), readPage(t, "../examples/README.md")}
	require.NoError(t, filepath.WalkDir("../docs", func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".md") {
			pages = append(pages, readPage(t, path))
		}
		return err
	}))
	return pages
}

func readPage(t *testing.T, path string) page {
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	text, p, done := string(content), page{path: path}, 0
	code := regexp.MustCompile("(?m)^ *```(\\w*) ?(.*)\n((?:.*\n)*?) *```$|^\n((?:    .*\n)(?:\n*    .*\n)*)")
	for _, at := range code.FindAllStringSubmatchIndex(text, -1) {
		group := func(n int) string { return text[max(at[2*n], 0):max(at[2*n+1], 0)] }
		p.blocks = append(p.blocks, block{strings.Count(text[:at[0]], "\n") + 2, group(1), group(2), group(3) + group(4)})
		p.prose += text[done:at[0]]
		done = at[1]
	}
	p.prose += text[done:]
	return p
}

// anchors names the headings as GitHub does.
func (p page) anchors() []string {
	var anchors []string
	seen, punctuation := map[string]int{}, regexp.MustCompile(`[^\pL\pN_ -]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(p.prose, -1) {
		anchor := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-")
		if seen[anchor]++; seen[anchor] > 1 {
			anchor += "-" + strconv.Itoa(seen[anchor]-1)
		}
		anchors = append(anchors, anchor)
	}
	return anchors
}

func TestManualsLinksResolveAndReachEveryPage(t *testing.T) {
	t.Parallel()
	pages, reached := manual(t), map[string]bool{"../README.md": true}
	for _, p := range pages {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`).FindAllStringSubmatch(p.prose, -1) {
			target, anchor := p.path, link[2]
			assert.NotEmpty(t, link[1]+anchor, "%s has an empty link", p.path)
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(p.path), link[1])
				reached[target] = true
			}
			if _, err := os.Stat(target); assert.NoError(t, err, p.path) && anchor != "" {
				assert.Contains(t, readPage(t, target).anchors(), anchor, "%s links to %s", p.path, target)
			}
		}
	}
	for _, p := range pages {
		assert.True(t, reached[p.path], "no page links to %s", p.path)
	}
}

func TestManualGivesAReasonForEachDependency(t *testing.T) {
	t.Parallel()
	module, err := os.ReadFile("../go.mod")
	require.NoError(t, err)
	direct := regexp.MustCompile(`(?m)^\t(?:github\.com/|codeberg\.org/|shirou/)*(\S+?)(?:/v\d+)? v\S+$`).FindAllStringSubmatch(string(module), -1)
	require.NotEmpty(t, direct)
	prose := readPage(t, "../docs/architecture.md").prose
	for _, dependency := range direct {
		assert.True(t, strings.Contains(prose, dependency[1]), "docs/architecture.md does not name %s", dependency[1])
	}
}

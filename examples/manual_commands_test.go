package examples_test

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/internal/testutil/testenv"
)

// calls finds the calls of envd and envagent in shell code, a crontab or a unit. Each ends where the shell, or --, ends it.
func calls(code string) [][]string {
	const word = `(?:'[^'\n]*'|"[^"\n]*"|[^\s'"|&;<>#])+`
	call := regexp.MustCompile(`(?m)(?:^|[$|&;*]|sudo(?: -u \w+)?|# or:|bin/) *((?:envd|envagent)(?: +` + word + `)+)`)
	var found [][]string
	for _, match := range call.FindAllStringSubmatch(strings.ReplaceAll(code, "\\\n", " "), -1) {
		words := regexp.MustCompile(word).FindAllString(match[1], -1)
		if end := slices.Index(words, "--"); end >= 0 {
			words = words[:end]
		}
		for i := range words {
			words[i] = strings.Trim(words[i], `'"`)
		}
		found = append(found, words)
	}
	return found
}

// refusal says why the programs would not understand a call, or is empty. Under --help they read flags, and do nothing.
func (h host) refusal(bin string, call []string) string {
	output, err := h.command(filepath.Join(bin, call[0]), append([]string{"--help=true"}, call[1:]...)...).CombinedOutput()
	if err != nil {
		return string(output)
	}
	// A command that has others below it takes no arguments, but --help passes over them.
	if group := regexp.MustCompile(`(?m)^  (env.*) \[command\]$`).FindStringSubmatch(string(output)); group != nil {
		if rest := call[len(strings.Fields(group[1])):]; len(rest) > 0 && !strings.HasPrefix(rest[0], "-") {
			return "unknown command " + rest[0]
		}
	}
	return ""
}

func TestManualsCommandsAndFlagsExist(t *testing.T) {
	t.Parallel()
	h, bin, tried := newHost(t), testenv.BinDir(t, "envd", "envagent"), map[string]bool{}
	try := func(place, code string, whole bool) {
		for _, call := range calls(code) {
			line := strings.Join(call, " ")
			if tried[line] {
				continue
			}
			tried[line] = true
			// A sentence may name a flag without its value.
			if refusal := h.refusal(bin, call); whole || !strings.Contains(refusal, "needs an argument") {
				assert.Empty(t, refusal, "%s: %s", place, line)
			}
		}
	}
	for _, p := range manual(t) {
		for _, b := range p.blocks {
			try(p.place(b), b.text, true)
		}
		for _, span := range regexp.MustCompile("`([^`]+)`").FindAllStringSubmatch(p.prose, -1) {
			try(p.path, strings.ReplaceAll(span[1], "\n", " "), false)
		}
	}
	assert.NotEmpty(t, tried)

	for _, wrong := range []string{"$ envd staus", "sudo envagent fleet rollot", "x | envd status --al", "0 6 * * *  envagent when --wait soon any -- true"} {
		assert.NotEmpty(t, h.refusal(bin, calls(wrong)[0]), "the check lets through: %s", wrong)
	}
}

func TestManualNamesNoFlagThatIsGone(t *testing.T) {
	t.Parallel()
	h, known := newHost(t), ""
	for _, program := range []string{"envd", "envagent"} {
		manPage, err := h.command(testenv.Binary(t, program), "man-page").Output()
		require.NoError(t, err)
		known += strings.ReplaceAll(string(manPage), `\-`, "-")
	}
	flags := regexp.MustCompile(`--[a-z][a-z-]*`).FindAllString(known, -1)
	for _, p := range manual(t) {
		for _, span := range regexp.MustCompile("`(--[a-z][a-z-]*)").FindAllStringSubmatch(p.prose, -1) {
			assert.True(t, slices.Contains(flags, span[1]), "%s: no command has %s", p.path, span[1])
		}
	}
}

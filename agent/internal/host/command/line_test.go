package command_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"homeostat/agent/internal/host/command"
)

// with puts a value from the host wherever the text has "@".
func with(text, value string) command.Line { return command.Line{Text: text}.Replace("@", value) }

func TestWords(t *testing.T) {
	for text, want := range map[string][]string{
		" a\t b\n":           {"a", "b"},
		`a "b c"d '' 'e\'`:   {"a", "b cd", "", `e\`},
		`a\ b "c\"d" \.conf`: {"a b", `c"d`, `\.conf`},
		`x@y "@" \@`:         {`x1 '2y`, `1 '2`, `\1 '2`},
	} {
		words, err := with(text, "1 '2").Words()
		require.NoError(t, err)
		var got []string
		for _, word := range words {
			got = append(got, word.Text)
		}
		assert.Equal(t, want, got, text)
	}
}

func TestReplaceLeavesValuesAlone(t *testing.T) {
	line := with("a @ %s", "%s").Replace("%s", "new")
	assert.Equal(t, command.Line{Text: "a %s new", Data: []command.Span{{Start: 2, End: 4}, {Start: 5, End: 8}}}, line)
}

func TestAValueArrivesUnchangedWhereverItStands(t *testing.T) {
	dir := t.TempDir()
	pieces := []string{" ", "'", `"`, `\`, "`", "$", "(", ")", ";", "|", "&", "*", "\n", "#", "é", "x", "$(touch made)", ">made"}
	places := []string{
		`printf '[%s]' @`, `printf '[%s]' "@"`, `printf '[%s]' '@'`, `printf %s "["@']'`, `sh -c 'printf [%s] "$1"' sh @`,
	}
	inShell := []string{
		`printf %s "$(printf '[%s]' @)"`, `printf %s "$(printf %s "[@]")"`, "x=`printf '[%s]' @`; printf %s \"$x\"",
		`x=@; printf '[%s]' "$x"`, `: \" $((1+(2))); printf '[%s]' @`, `printf '[%s]' \@`,
	}
	rapid.Check(t, func(t *rapid.T) {
		value := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 8).Draw(t, "value"), "")
		spec := command.Spec{Dir: dir, Shell: rapid.Bool().Draw(t, "shell")}
		choices := places
		if spec.Shell {
			choices = slices.Concat(inShell, places)
		}
		spec.Line = with(rapid.SampledFrom(choices).Draw(t, "line"), value)
		result, err := new(command.Runner).Run(t.Context(), spec)
		require.NoError(t, err)
		require.Equal(t, command.Result{Stdout: "[" + value + "]"}, result)
	})
	made, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, made)
}

func TestAValueIsRefusedWhereASecondShellWouldParseIt(t *testing.T) {
	for _, text := range []string{`/bin/sh -c 'echo @'`, `env A=b sh -ec "echo @"`, `true;sh -c "echo @"`, `eval echo @`, `echo $((@ + 0))`} {
		spec := command.Spec{Line: with(text, "1; echo 2"), Shell: true}
		_, err := new(command.Runner).Run(t.Context(), spec)
		require.ErrorContains(t, err, "a shell would read it as code", text)
		spec.Line = with(text, "42")
		assert.Equal(t, "42\n", run(t, spec).Stdout, text)
	}
}

func TestAValueIsRefusedInAnInterpretersCode(t *testing.T) {
	for text, isCode := range map[string]bool{
		`awk -F : -v a=b 'BEGIN { print "@" }'`: true, `true | /usr/bin/perl -w -le 'print "@"'`: true, `python3.11 -Ic "print('@')"`: true,
		`awk -v a=@ 'BEGIN { print a }' @`: false, `awk -f /dev/null @`: false, `perl -e 'print shift' @`: false, `python3 /dev/null -c @`: false,
	} {
		_, err := new(command.Runner).Run(t.Context(), command.Spec{Line: with(text, `a" b`), Shell: true})
		if isCode {
			assert.ErrorContains(t, err, "would read it as code", text)
		} else {
			assert.NoError(t, err, text)
		}
	}
}

package command

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzLine runs nothing. Whatever stands around a value, the value stays whole, and out of a shell's script.
func FuzzLine(f *testing.F) {
	f.Add(`/bin/echo "a \" `, "b'; c", `" 'd e'`)
	f.Add("echo $((1+", "2", ")) `x \\`")
	f.Fuzz(func(t *testing.T, before, value, after string) {
		with := func(value string) Line {
			return Line{Text: before + value + after, Data: []Span{{len(before), len(before) + len(value)}}}
		}
		words, err := with(value).Words()
		plainWords, plainErr := with("1").Words()
		require.Equal(t, plainErr, err)
		require.Len(t, words, len(plainWords))
		var values []string
		for _, word := range words {
			for _, span := range word.Data {
				values = append(values, word.Text[span.Start:span.End])
			}
		}
		require.Equal(t, []string{value}, values)
		if script, _, err := with(value).script(); err == nil {
			plainScript, _, _ := with("1").script()
			require.Equal(t, plainScript, script)
		}
	})
}

// FuzzStatus checks that only a plain zero passes for the success of a background command.
func FuzzStatus(f *testing.F) {
	for _, text := range []string{"0\n", "137\n", "", "\x00\x00"} {
		f.Add(text)
	}
	path := f.TempDir() + "/status"
	f.Fuzz(func(t *testing.T, text string) {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		if result, err := ReadStatus(path); err == nil && result.ExitCode == 0 {
			require.Regexp(t, `^0+\n?$`, text)
		}
	})
}

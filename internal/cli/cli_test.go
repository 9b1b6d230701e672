package cli

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
)

func TestAFlagAnswersToItsSynonym(t *testing.T) {
	for call, want := range map[string]string{
		"a --since 1 --until 2": "1 2", "a --from 1 --to=2": "1 2",
		"b --from 1 --to 2": "1 2", "b --since=1 --until 2": "1 2",
	} {
		var got string
		root := &cobra.Command{Use: "prog"}
		for use, names := range map[string][]string{"a": {"since", "until"}, "b": {"from", "to"}} {
			cmd := &cobra.Command{Use: use}
			first, second := cmd.Flags().String(names[0], "", ""), cmd.Flags().String(names[1], "", "")
			cmd.Run = func(*cobra.Command, []string) { got = *first + " " + *second }
			root.AddCommand(cmd)
		}
		root.SetArgs(strings.Fields(call))
		assert.Zero(t, Execute(root), call)
		assert.Equal(t, want, got, call)
	}
}

func TestExitCodeTellsAWrongCallFromAFailure(t *testing.T) {
	for _, c := range []struct {
		call   string
		result error
		code   int
		stderr string
	}{
		{"job", nil, 0, ""},
		{"job", errors.New("disk \x1b full"), 1, "prog: disk \\x1b full\n"},
		{"job", fmt.Errorf("file: %w", BadInput(errors.New("bad"))), 2, "prog: file: bad\n"},
		{"job", Exit(75, nil), 75, ""},
		{"job --bogus", nil, 2, "prog: unknown flag: --bogus\nSee 'prog job --help'.\n"},
		{"job a b", nil, 2, "prog: unexpected argument \"b\"; the form is: prog job [FILE] [flags]\nSee 'prog job --help'.\n"},
		{"help bogus", nil, 2, "prog: unknown command \"bogus\" for \"prog\"\nSee 'prog help --help'.\n"},
		{"completion bogus", nil, 2, "prog: unknown command \"bogus\" for \"prog completion\"\nSee 'prog completion --help'.\n"},
		{"bogus", nil, 2, "prog: unknown command \"bogus\" for \"prog\"\nSee 'prog --help'.\n"},
	} {
		root := &cobra.Command{Use: "prog"}
		root.AddCommand(&cobra.Command{Use: "job [FILE]", Args: Args(0, 1), RunE: func(*cobra.Command, []string) error { return c.result }})
		var stderr strings.Builder
		root.SetErr(&stderr)
		root.SetArgs(strings.Fields(c.call))
		assert.Equal(t, c.code, Execute(root), c.call)
		assert.Equal(t, c.stderr, stderr.String())
	}
}

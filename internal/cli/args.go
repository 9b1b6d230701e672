package cli

import (
	"fmt"
	"math"

	"github.com/spf13/cobra"
)

// Unlimited is the most arguments of a command that takes any number.
const Unlimited = math.MaxInt

// Args accepts from least to most arguments. Unlike cobra's own checks, it says what the command takes.
func Args(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return fmt.Errorf("an argument is missing; the form is: %s", cmd.UseLine())
		case len(args) <= most:
			return nil
		case cmd.HasSubCommands():
			return cobra.NoArgs(cmd, args[most:])
		case cmd.Flags().Lookup("file") != nil:
			return fmt.Errorf("unexpected argument %q; name the file with -f", args[most])
		}
		return fmt.Errorf("unexpected argument %q; the form is: %s", args[most], cmd.UseLine())
	}
}

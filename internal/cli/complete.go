package cli

import (
	"fmt"

	"github.com/spf13/cobra"
)

// Choices makes the shell offer these values for a flag that cmd already has.
func Choices(cmd *cobra.Command, flag string, values ...string) {
	if err := cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)); err != nil {
		panic(err) // A mistake in the program, which every call of it would show.
	}
}

// refuseUnknownTopics makes a wrong argument to cobra's own commands a wrong call, as for any other.
func refuseUnknownTopics(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "help":
			cmd.Args = func(_ *cobra.Command, topic []string) error {
				found, rest, _ := root.Find(topic)
				if len(rest) > 0 {
					return fmt.Errorf("unknown command %q for %q", rest[0], found.CommandPath())
				}
				return nil
			}
		case "completion":
			cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() } // Only then are its arguments checked.
		}
	}
}

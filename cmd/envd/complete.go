package main

import (
	"slices"

	"github.com/spf13/cobra"
)

// takingObservables makes the shell offer the names that the daemon last published as cmd's arguments.
func takingObservables(cmd *cobra.Command, stateDir *string) *cobra.Command {
	cmd.ValidArgsFunction = func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		status, _ := readStatus(*stateDir) // Without a feed there is nothing to offer.
		var names []string
		for _, o := range status.Observables {
			names = append(names, o.Name)
		}
		slices.Sort(names)
		return names, cobra.ShellCompDirectiveNoFileComp
	}
	return cmd
}

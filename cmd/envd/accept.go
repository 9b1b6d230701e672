package main

import (
	"cmp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"homeostat/envd/query"
)

func acceptCommand(stateDir *string) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "accept [OBSERVABLE...]",
		Short: "Take a new level as normal, at once",
		Long: `Take the present level of these observables, or of all, as normal from the next sample on, as after a planned change.
Their held classes and their incident end. Fixed limits stay. ` + "`envd forget --list` shows it, and `--undo` there takes it back.",
		Example: "  envd accept svc_mem_postgresql\n  envd accept 'www*'",
	}
	archive := addArchiveFlags(cmd, stateDir)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the result as JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return archive.use(cmd, func(a *query.Archive) error {
			accepted, err := a.Accept(cmd.Context(), args, time.Now())
			if err != nil {
				return err
			}
			return printReport(cmd, asJSON, accepted, "From the next sample on, the present level of "+cmp.Or(strings.Join(accepted.Observables, ", "), "everything")+" is normal.\n")
		})
	}
	return cmd
}

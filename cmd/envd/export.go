package main

import (
	"github.com/spf13/cobra"

	"homeostat/envd/query"
	"homeostat/internal/cli"
)

func exportCommand(stateDir *string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export [OBSERVABLE...]",
		Short: "Write history as CSV",
		Long:  "Write history to standard output as rows of time (UTC), series and value, which import reads back unchanged.",
		Example: `  envd export | gzip > history.csv.gz
  envd export --from yesterday --to today cpu loadavg`,
	}
	archive, period := addArchiveFlags(cmd, stateDir), addRangeFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		return archive.use(cmd, func(a *query.Archive) error {
			samples, err := a.Export(cmd.Context(), cmd.OutOrStdout(), names, period.within())
			if err == nil && samples == 0 {
				cli.Warnf(cmd, "history has no such samples")
			}
			return err
		})
	}
	return cmd
}

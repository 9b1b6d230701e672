package main

import (
	"time"

	"github.com/spf13/cobra"

	"homeostat/envd/query"
	"homeostat/internal/cli"
	"homeostat/internal/state/statedir"
)

func linkCommand(stateDir *string) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "link",
		Short: "Print the link to the web page",
		Long:  "Print the link to the web page, as the daemon last served it. Whoever has the link can read all evidence.",
		Example: `  envd link
  sudo envd link    # of the system's daemon`,
		Args: cli.Args(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			dirs, err := statedir.Resolve(*stateDir)
			if err != nil {
				return cli.BadInput(err)
			}
			link, err := query.Link(dirs)
			if err != nil {
				return err
			}
			if status, err := query.ReadStatus(dirs, time.Now()); err == nil && !status.Fresh {
				cli.Warnf(cmd, "warning: the daemon is not running")
			}
			return printReport(cmd, asJSON, map[string]string{"link": link}, link+"\n")
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the link as JSON")
	return cmd
}

package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"homeostat/envd"
	"homeostat/internal/cli"
	"homeostat/internal/statedir"
)

func linkCommand(stateDir *string) *cobra.Command {
	return &cobra.Command{
		Use:   "link",
		Short: "Print the link to the web page",
		Long:  "Print the link to the web page, as the daemon last served it. Whoever has the link can read all evidence.",
		Example: `  envd link
  sudo envd link    # of the system's daemon`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			dirs, err := statedir.Resolve(*stateDir)
			if err != nil {
				return cli.BadInput(err)
			}
			link, err := envd.Link(dirs)
			if err != nil {
				return err
			}
			if status, err := envd.ReadStatus(dirs, time.Now()); err == nil && !status.Fresh {
				cli.Warnf(cmd, "warning: the daemon is not running")
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), link)
			return err
		},
	}
}

package main

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"homeostat/envd"
	"homeostat/internal/cli"
	"homeostat/internal/statedir"
)

func ackCommand(stateDir *string) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "ack [INCIDENT | OBSERVABLE]",
		Short: "Stop the reminders of one incident",
		Long:  "Stop the reminders of one incident. You still hear if it gets worse, and when it is over.",
		Example: `  envd ack 20260302-2114-7    # as the mail gives it
  envd ack diskfree
  envd ack                    # the only open incident, or else a list of them`,
		Args: cli.Args(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dirs, err := statedir.Resolve(*stateDir)
			if err != nil {
				return cli.BadInput(err)
			}
			added, err := envd.Silences{Dirs: dirs}.Acknowledge(strings.Join(args, ""), time.Now())
			if err != nil {
				return markMistake(err)
			}
			return printReport(cmd, asJSON, added, describeSilence(added))
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the result as JSON")
	return cmd
}

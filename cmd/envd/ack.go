package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"homeostat/envd/query"
	"homeostat/internal/cli"
	"homeostat/internal/state/statedir"
	"homeostat/internal/text/plaintext"
)

func ackCommand(stateDir *string) *cobra.Command {
	var asJSON, list bool
	cmd := &cobra.Command{
		Use:   "ack [INCIDENT | OBSERVABLE]",
		Short: "Stop the reminders of one incident",
		Long:  "Stop the reminders of one incident. You still hear if it gets worse, and when it is over.",
		Example: `  envd ack diskfree
  envd ack 20260302T211400.000Z-diskfree    # as the mail gives it
  envd ack                                  # the only open incident, or else a list of them
  envd ack --list`,
		Args: cli.Args(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dirs, err := statedir.Resolve(*stateDir)
			if err != nil {
				return cli.BadInput(err)
			}
			if list && len(args) > 0 {
				return cli.BadInput(errors.New("--list takes no incident or observable"))
			} else if list {
				return printOpenIncidents(cmd, query.Silences{Dirs: dirs}, asJSON)
			}
			added, err := query.Silences{Dirs: dirs}.Acknowledge(strings.Join(args, ""), time.Now())
			if err != nil {
				return markMistake(err)
			}
			return printReport(cmd, asJSON, added, describeSilence(added))
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the result as JSON")
	cmd.Flags().BoolVar(&list, "list", false, "only list the incidents that are open")
	return cmd
}

func printOpenIncidents(cmd *cobra.Command, silences query.Silences, asJSON bool) error {
	open, err := silences.OpenIncidents(time.Now())
	if err != nil {
		return err
	}
	text := ""
	for _, i := range open {
		text += plaintext.Safe(fmt.Sprintf("%s  %-8s  %s", i.Incident, i.Severity, i.Title))
		if i.Acknowledged {
			text += " (acknowledged)"
		}
		text += "\n"
	}
	return printReport(cmd, asJSON, map[string][]query.OpenIncident{"incidents": open}, cmp.Or(text, "No incident is open.\n"))
}

package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"homeostat/internal/cli"
)

func classesCommand(stateDir *string) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "classes",
		Short:   "List the classes that are set, one a line",
		Long:    "List the classes that are set. With the daemon down, held classes last until they expire.",
		Example: "  envd classes | grep anomalous",
		Args:    cli.Args(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			status, err := readStatus(*stateDir)
			if err != nil {
				return err
			}
			if !status.Fresh {
				cli.Warnf(cmd, "%s", headline(status))
			}
			if asJSON {
				return cli.PrintJSON(cmd.OutOrStdout(), struct {
					Time    time.Time `json:"time,omitzero"`
					Fresh   bool      `json:"fresh"`
					Classes []string  `json:"classes"`
				}{status.Time, status.Fresh, status.Classes})
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), strings.Join(status.Classes, "\n"))
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the classes as JSON")
	return cmd
}

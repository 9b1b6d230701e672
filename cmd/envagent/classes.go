package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"homeostat/agent"
	"homeostat/internal/cli"
	"homeostat/internal/state/statedir"
)

func classesCommand(stateDir *string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "classes",
		Short: "List the time, host, anomaly and persistent classes that are set, one a line",
		Example: `  envagent classes | grep anomalous
  envagent classes --json | jq -r .variables.value_loadavg`,
		Args: cli.Args(0, 0),
	}
	asJSON := cmd.Flags().Bool("json", false, "print JSON, with the variables too")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		runDirs, err := statedir.Feeds(*stateDir)
		if err != nil {
			return err
		}
		dirs, _ := statedir.Resolve(*stateDir) // Without a home there are no persistent classes.
		classes, err := agent.ClassesAt(runDirs, time.Now()).WithPersistent(dirs)
		if err != nil {
			cli.Warnf(cmd, "warning: %v", err)
		}
		if classes.Warning != "" {
			cli.Warnf(cmd, "warning: %s", classes.Warning)
		}
		if *asJSON {
			return cli.PrintJSON(cmd.OutOrStdout(), classes)
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), strings.Join(classes.Names, "\n"))
		return err
	}
	return cmd
}

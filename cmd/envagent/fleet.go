package main

import (
	"github.com/spf13/cobra"

	"homeostat/internal/cli"
)

func fleetCommand(stateDir *string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fleet",
		Short: "On a hub: see how its hosts stand, and choose the policy they get",
		Example: `  envagent fleet
  envagent fleet switch v42
  envagent fleet rollback`,
		Args: cli.Args(0, 0),
	}
	cmd.AddCommand(switchCommand(stateDir), rollbackCommand(stateDir), leftoversCommand(stateDir), revisionLogCommand(stateDir), rolloutCommand(stateDir))
	return withReports(cmd, stateDir)
}

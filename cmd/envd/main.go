// Envd learns what is normal for this host at each time of the week, and publishes classes.
package main

import (
	"fmt"
	"os"
	_ "time/tzdata" // Zones must work on a host that has no zone files.

	"github.com/spf13/cobra"

	"homeostat/envd"
	"homeostat/internal/cli"
)

func main() {
	if err := enterHostRoot(); err != nil {
		fmt.Fprintln(os.Stderr, "envd:", err)
		os.Exit(2)
	}
	os.Exit(cli.Execute(rootCommand()))
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "envd",
		Short: "Learn what is normal for this host, and say when it is not",
		Example: `  envd run       # start learning; no settings are needed
  envd status    # now against normal, strangest first`,
	}
	stateDir := cli.StateDirFlag(root)
	cli.AddGroup(root, "Running", runCommand(stateDir), demoCommand(stateDir), checkConfigCommand())
	cli.AddGroup(root, "Looking", statusCommand(stateDir), topCommand(stateDir), classesCommand(stateDir), takingObservables(showCommand(stateDir), stateDir), linkCommand(stateDir),
		takingObservables(graphCommand(stateDir), stateDir), quietCommand(stateDir))
	cli.AddGroup(root, "Alerts", takingObservables(silenceCommand(stateDir), stateDir), takingObservables(ackCommand(stateDir), stateDir), testAlertCommand())
	cli.AddGroup(root, "History", importCommand(stateDir), takingObservables(exportCommand(stateDir), stateDir), takingObservables(forgetCommand(stateDir), stateDir),
		takingObservables(acceptCommand(stateDir), stateDir), backtestCommand(stateDir))
	cli.AddGroup(root, "Files, without a daemon", replayCommand(), evalCommand(), packetsCommand())
	root.AddCommand(&cobra.Command{
		Use: "relay", Hidden: true, Args: cli.Args(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return envd.Relay(cmd.InOrStdin(), cmd.OutOrStdout()) },
	})
	return root
}

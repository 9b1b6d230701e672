// Envd learns what is normal for this host at each time of the week, and publishes classes.
package main

import (
	"os"
	_ "time/tzdata" // Zones must work on a host that has no zone files.

	"github.com/spf13/cobra"

	"homeostat/internal/cli"
)

func main() { os.Exit(cli.Execute(rootCommand())) }

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "envd",
		Short: "Learn what is normal for this host, and say when it is not",
		Example: `  envd run       # start learning; no settings are needed
  envd status    # now against normal, strangest first`,
	}
	stateDir := cli.StateDirFlag(root)
	root.AddCommand(
		runCommand(stateDir),
		demoCommand(stateDir),
		linkCommand(stateDir),
		statusCommand(stateDir),
		classesCommand(stateDir),
		showCommand(stateDir),
		graphCommand(stateDir),
		quietCommand(stateDir),
		replayCommand(),
		evalCommand(),
		packetsCommand(),
		importCommand(stateDir),
		exportCommand(stateDir),
		forgetCommand(stateDir),
		backtestCommand(stateDir),
		silenceCommand(stateDir),
		ackCommand(stateDir),
		testAlertCommand(),
		checkConfigCommand(),
	)
	return root
}

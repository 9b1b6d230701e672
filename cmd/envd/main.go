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
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
		}
		root.AddCommand(commands...)
	}
	group("Running", runCommand(stateDir), demoCommand(stateDir), checkConfigCommand())
	group("Looking", statusCommand(stateDir), classesCommand(stateDir), showCommand(stateDir), linkCommand(stateDir),
		graphCommand(stateDir), quietCommand(stateDir))
	group("Alerts", silenceCommand(stateDir), ackCommand(stateDir), testAlertCommand())
	group("History", importCommand(stateDir), exportCommand(stateDir), forgetCommand(stateDir), backtestCommand(stateDir))
	group("Files, without a daemon", replayCommand(), evalCommand(), packetsCommand())
	return root
}

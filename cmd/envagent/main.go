// Command envagent gates actions on the classes that envd publishes.
package main

import (
	"os"

	"github.com/spf13/cobra"

	"homeostat/internal/cli"
)

func main() {
	root := &cobra.Command{
		Use:   "envagent",
		Short: "Act on what envd has learned about this host",
		Example: `  envagent classes
  envagent when '!any_anomalous' -- /usr/local/bin/backup`,
	}
	stateDir := cli.StateDirFlag(root)
	root.AddCommand(runCommand(stateDir), whenCommand(stateDir), classesCommand(stateDir), checkCommand(stateDir), scheduleCommand(stateDir), pauseCommand(stateDir))
	root.AddCommand(historyCommand(stateDir))
	root.AddCommand(verifyCommand(stateDir), verifyInsideCommand())
	root.AddCommand(fleetCommand(stateDir))
	root.AddCommand(keyCommand(stateDir), joinCommand(stateDir), serveCommand(stateDir))
	root.AddCommand(pokeCommand(stateDir))
	os.Exit(cli.Execute(root))
}

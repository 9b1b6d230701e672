// Command envagent keeps a host as its policy describes, and gates actions on the classes that envd publishes.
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
  envagent when '!host_anomalous' -- /usr/local/bin/backup
  envagent run --dry-run -f policy.cf`,
	}
	stateDir := cli.StateDirFlag(root)
	cli.AddGroup(root, "Without a policy", whenCommand(stateDir), classesCommand(stateDir))
	cli.AddGroup(root, "Policy", checkCommand(stateDir), verifyCommand(stateDir), runCommand(stateDir),
		scheduleCommand(stateDir), pauseCommand(stateDir), historyCommand(stateDir), undoCommand(stateDir))
	cli.AddGroup(root, "Many hosts", keyCommand(stateDir), joinCommand(stateDir), serveCommand(stateDir),
		pokeCommand(stateDir), fleetCommand(stateDir))
	root.AddCommand(verifyInsideCommand())
	os.Exit(cli.Execute(root))
}

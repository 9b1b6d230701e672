package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"homeostat/agent/fleet"
	"homeostat/internal/cli"
	"homeostat/internal/state/statedir"
	"homeostat/internal/text/plaintext"
)

const maxTokenBytes = 200

func joinCommand(stateDir *string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "join HUB[:PORT] --fingerprint FINGERPRINT --token TOKEN",
		Short: "Enrol this host with a hub",
		Long: `Make this host and a hub trust each other's keys, and write an update.conf that fetches the hub's policy,
if the policy's folder is empty. envagent key token, on the hub, prints the command to run here.
The token is sent only to a server that has the key. Joining again is harmless.`,
		Example: `  envagent join hub.example.org --fingerprint sha256-9f86d081... --token 4ZQ2LM...
  envagent join 192.0.2.1 --fingerprint sha256-9f86d081... --token - <token.txt`,
		Args: cli.Args(1, 1),
	}
	var o fleet.JoinOptions
	flags := cmd.Flags()
	flags.StringVar(&o.Fingerprint, "fingerprint", "", "the `fingerprint` of the hub's key")
	flags.StringVar(&o.Token, "token", "", "the hub's `token`, or - to read it from standard input, where ps cannot show it")
	flags.StringVar(&o.Name, "name", "", "the `name` that the hub should call this host (default its short host name)")
	flags.StringVar(&o.HubName, "as", "hub", "the `name` that this host's policy calls the hub")
	flags.Uint16Var(&o.Port, "port", 5308, "the `port` at which the hub can reach envagent serve on this host, or 0 for none")
	flags.StringVar(&o.Inputs, "inputs", "", "the policy's `folder` (default $CFINPUTS or /etc/homeostat/inputs)")
	asJSON := flags.Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if o.Token == "-" {
			text, err := io.ReadAll(io.LimitReader(plaintext.NewReader(cmd.InOrStdin()), maxTokenBytes))
			if err != nil {
				return err
			}
			o.Token = strings.TrimSpace(string(text))
		}
		if o.Fingerprint == "" || o.Token == "" {
			return cli.BadInput(errors.New("give --fingerprint and --token; envagent key token, on the hub, prints both"))
		}
		if o.Dirs, err = statedir.Resolve(*stateDir); err != nil {
			return cli.BadInput(err)
		}
		o.Address = args[0]
		report, err := fleet.Join(cmd.Context(), o)
		if err != nil {
			return exitCodeFor(err)
		}
		return printReport(cmd, *asJSON, report, describeJoin(report))
	}
	return cmd
}

func describeJoin(r fleet.JoinReport) string {
	text := fmt.Sprintf("joined %s at %s as %s\n", r.Hub.Name, r.Hub.Address, r.Name)
	switch update := plaintext.Safe(r.Update); {
	case r.Written:
		return text + "wrote " + update + "; the next envagent run fetches the hub's policy"
	case r.Suggested != "":
		return text + "the policy's folder is not empty, and is left alone; to have the hub's policy replace all of it, save this as " + update + ":\n\n" +
			plaintext.SafeLines(strings.TrimSpace(r.Suggested))
	default:
		return text + "kept " + update
	}
}

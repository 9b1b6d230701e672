package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"homeostat/agent/fleet"
	"homeostat/internal/cli"
	"homeostat/internal/state/statedir"
	"homeostat/internal/text/plaintext"
	"homeostat/internal/units"
)

const maxTokenLife = 30 * 24 * time.Hour

// keyAction returns a report, and the same as text.
type keyAction func(keys fleet.Keys, args []string) (report any, text string, err error)

func keyCommand(stateDir *string) *cobra.Command {
	var asJSON bool
	with := func(cmd *cobra.Command, action keyAction) *cobra.Command {
		cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			dirs, err := statedir.Resolve(*stateDir)
			if err != nil {
				return cli.BadInput(err)
			}
			if dirs.Fallback != "" {
				cli.Warnf(cmd, "warning: these are your own keys; use sudo for the host's")
			}
			report, text, err := action(fleet.Keys{Dirs: dirs}, args)
			if err != nil {
				return exitCodeFor(err)
			}
			return printReport(cmd, asJSON, report, text)
		}
		return cmd
	}
	cmd := with(&cobra.Command{
		Use:   "key",
		Short: "Show this host's key, and say which others it trusts",
		Long:  "Print the fingerprint of this host's key, which is made if there is none.",
		Example: `  envagent key
  envagent key list`,
		Args: cli.Args(0, 0),
	}, showKey)
	cmd.AddCommand(with(trustCommand()), with(tokenCommand()), with(&cobra.Command{
		Use: "list", Short: "List the keys that are trusted or revoked", Example: "  envagent key list --json", Args: cli.Args(0, 0),
	}, listKeys), with(&cobra.Command{
		Use: "revoke NAME|FINGERPRINT", Short: "Refuse a key from now on, and cut its connections", Example: "  envagent key revoke web1", Args: cli.Args(1, 1),
	}, func(keys fleet.Keys, args []string) (any, string, error) {
		p, err := keys.Revoke(args[0], time.Now())
		return p, "revoked " + p.Name + " " + p.Fingerprint, err
	}), with(&cobra.Command{
		Use: "forget NAME|FINGERPRINT", Short: "Remove a key from the list, so that it may be trusted anew", Example: "  envagent key forget web1", Args: cli.Args(1, 1),
	}, func(keys fleet.Keys, args []string) (any, string, error) {
		p, err := keys.Forget(args[0])
		return p, "forgot " + p.Name + " " + p.Fingerprint, err
	}))
	return cmd
}

func showKey(keys fleet.Keys, _ []string) (any, string, error) {
	own, err := keys.Own()
	return map[string]string{"fingerprint": own}, own, err
}

func listKeys(keys fleet.Keys, _ []string) (any, string, error) {
	peers, err := keys.List()
	report := map[string][]fleet.Peer{"keys": peers}
	if len(peers) == 0 {
		return report, "no keys are trusted; see envagent join and envagent key trust", err
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprint(table, "NAME\tSTATE\tADDRESS\tLAST SEEN\tFINGERPRINT")
	for _, p := range peers {
		state, seen := "trusted", "never"
		if !p.Revoked.IsZero() {
			state = "revoked"
		} else if p.Hub {
			state = "hub"
		}
		if !p.LastSeen.IsZero() {
			seen = p.LastSeen.Local().Format("2006-01-02 15:04")
		}
		_, _ = fmt.Fprintf(table, "\n%s\t%s\t%s\t%s\t%s", p.Name, state, plaintext.Safe(cmp.Or(p.Address, "-")), seen, p.Fingerprint)
	}
	_ = table.Flush()
	return report, text.String(), err
}

func trustCommand() (*cobra.Command, keyAction) {
	cmd := &cobra.Command{
		Use:     "trust NAME FINGERPRINT",
		Short:   "Trust a key under a name, or change a trusted key's name or address",
		Example: "  envagent key trust db1 sha256-9f86d081... --address db1.example.org",
		Args:    cli.Args(2, 2),
	}
	address := cmd.Flags().String("address", "", "HOST[:PORT] at which it serves, if this host is to call it")
	return cmd, func(keys fleet.Keys, args []string) (any, string, error) {
		p, err := keys.Trust(args[0], args[1], *address, time.Now())
		return p, "trusted " + p.Name + " " + p.Fingerprint, err
	}
}

func tokenCommand() (*cobra.Command, keyAction) {
	cmd := &cobra.Command{
		Use:   "token",
		Short: "Make a token with which hosts can join this one",
		Long: `Make a token, and print the command that enrols a host with it. The token is shown only now.
Without --name, whoever holds it may take any name that is free.`,
		Example: `  envagent key token --name web1
  envagent key token --uses 50 --for 1d
  envagent key token --cancel`,
		Args: cli.Args(0, 0),
	}
	flags, life := cmd.Flags(), units.Duration(time.Hour)
	flags.Var(&life, "for", "how long it lasts, at most 30d")
	uses := flags.Int("uses", 1, "how many hosts it admits")
	name := flags.String("name", "", "what the one host that uses it will be called")
	cancel := flags.Bool("cancel", false, "end every token instead")
	for _, other := range []string{"for", "uses", "name"} {
		cmd.MarkFlagsMutuallyExclusive("cancel", other)
	}
	return cmd, func(keys fleet.Keys, _ []string) (any, string, error) {
		now := time.Now()
		if *cancel {
			count, err := keys.CancelTokens(now)
			return map[string]int{"cancelled": count}, fmt.Sprintf("tokens cancelled: %d", count), err
		}
		if life <= 0 || time.Duration(life) > maxTokenLife {
			return nil, "", cli.BadInput(errors.New("--for must be more than 0 and at most 30d"))
		}
		i, err := keys.Invite(*name, *uses, now, now.Add(time.Duration(life)))
		who := cmp.Or(i.Name, "one host")
		if i.Uses > 1 {
			who = fmt.Sprintf("up to %d hosts", i.Uses)
		}
		return i, fmt.Sprintf("Run this on %s before %s:\n  envagent join %s --fingerprint %s --token %s",
			who, i.Expires.Format("2006-01-02 15:04 MST"), plaintext.Safe(i.Address), i.Fingerprint, i.Token), err
	}
}

// exitCodeFor gives the caller's mistakes their exit code.
func exitCodeFor(err error) error {
	if errors.Is(err, fleet.ErrBadRequest) {
		return cli.BadInput(err)
	}
	return err
}

func printReport(cmd *cobra.Command, asJSON bool, report any, text string) error {
	if asJSON {
		return cli.PrintJSON(cmd.OutOrStdout(), report)
	}
	_, err := fmt.Fprintln(cmd.OutOrStdout(), text)
	return err
}

package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"homeostat/agent/fleet"
	"homeostat/internal/cli"
	"homeostat/internal/state/statedir"
	"homeostat/internal/text/plaintext"
	"homeostat/internal/units"
)

func pokeCommand(stateDir *string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "poke HOST...",
		Short: "Ask hosts to run their own policy now",
		Long: `Ask hosts, in parallel, to run their own policy now, under their own locks, and print the outcomes.
Each must run envagent serve, with this host among its PokePeers and each class among its PokeClasses.
Exits 0 if every run went well, 1 if a host refused, was out of reach or had a rule fail, and 2 if none was asked.`,
		Example: `  envagent poke web1 web2
  envagent poke --all -D urgent`,
	}
	var o fleet.PokeOptions
	flags := cmd.Flags()
	flags.BoolVar(&o.All, "all", false, "poke every trusted peer that has an address")
	flags.VarP((*classNames)(&o.Classes), "define", "D", "set these classes in the runs, as in a,b")
	flags.IntVar(&o.Parallel, "parallel", 32, "how many hosts to ask at once")
	o.Timeout = 10 * time.Minute
	flags.Var((*units.Duration)(&o.Timeout), "timeout", "the longest to wait for each host, up to 1h")
	asJSON := flags.Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, hosts []string) (err error) {
		if o.Hosts = hosts; o.All == (len(hosts) > 0) {
			return cli.BadInput(errors.New("either name the hosts to poke, or give --all"))
		}
		if o.Dirs, err = statedir.Resolve(*stateDir); err != nil {
			return cli.BadInput(err)
		}
		if !*asJSON {
			o.Done = func(answer fleet.Poked) { printPoked(cmd.OutOrStdout(), answer) }
		}
		answers, err := fleet.Poke(cmd.Context(), o)
		if err == nil && *asJSON {
			err = cli.PrintJSON(cmd.OutOrStdout(), map[string][]fleet.Poked{"hosts": answers})
		}
		if err == nil && slices.ContainsFunc(answers, func(p fleet.Poked) bool { return !p.OK }) {
			return cli.Exit(cli.ExitFailure, nil)
		}
		return exitCodeFor(err)
	}
	return cmd
}

// printPoked indents what a host said, so that it cannot pass for another host's outcome.
func printPoked(out io.Writer, answer fleet.Poked) {
	_, _ = fmt.Fprintf(out, "%s: %s\n", answer.Host, plaintext.Safe(cmp.Or(answer.Error, answer.Summary())))
	for line := range strings.Lines(answer.Output) {
		_, _ = fmt.Fprintln(out, "    "+strings.TrimSuffix(line, "\n"))
	}
}

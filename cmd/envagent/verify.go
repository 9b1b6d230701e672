package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"homeostat/agent"
	"homeostat/agent/fleet"
	"homeostat/internal/cli"
	"homeostat/internal/state/statedir"
)

const maxVerifyCount = 1000

func verifyCommand(stateDir *string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify [-f FILE]",
		Short: "Try whether a policy converges, on a throwaway copy of this host",
		Long: `Try a policy on a throwaway copy-on-write view of this host, so that nothing outside changes. It tells
whether the policy reaches a fixed point, whether each rule is idempotent, and whether the result depends
on order, with the rules at fault. Locks are ignored. Commands, signals, services and packages are not run,
and are listed as unverified. This is evidence by trial for this host's state. It needs root on Linux.
Exits 0 if the policy converges, 1 if not, and 2 if it has errors or cannot be isolated.`,
		Example: `  envagent verify -f site.cf
  envagent verify -f site.cf -D diskfree_low_anomalous # try an anomaly
  envagent verify -f site.cf --json | jq .order_faults`,
		Args: cli.Args(0, 0),
	}
	var o agent.VerifyOptions
	flags := cmd.Flags()
	flags.StringVarP(&o.Policy, "file", "f", "", policyFlagUsage)
	flags.BoolVar(&o.RunCommands, "run-commands", false, "run shellcommands, scripts and validate= too, inside the view")
	flags.IntVar(&o.MaxRuns, "max-runs", 10, "how many runs the policy may take to converge")
	flags.IntVar(&o.Orders, "orders", 8, "how many other orders to try")
	flags.Uint64Var(&o.Seed, "seed", 0, "repeat the orders and random choices of the verification that reported this `number`")
	classFlags(cmd, &o.Defined, &o.Negated)
	asJSON := flags.Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if o.MaxRuns < 1 || o.Orders < 0 || max(o.MaxRuns, o.Orders) > maxVerifyCount {
			return cli.BadInput(fmt.Errorf("give --max-runs from 1 to %d, and --orders from 0 to %[1]d", maxVerifyCount))
		}
		if o.Dirs, err = statedir.Resolve(*stateDir); err != nil {
			return cli.BadInput(err)
		}
		if !flags.Changed("seed") {
			o.Seed = uint64(rand.Uint32())
		}
		if err := refuseMistakes(cmd, o, *asJSON); err != nil {
			return err
		}
		return verifyPolicy(cmd, o, *asJSON)
	}
	return cmd
}

// refuseMistakes tells a policy's errors, warnings and fights as check does.
func refuseMistakes(cmd *cobra.Command, o agent.VerifyOptions, asJSON bool) error {
	// The trials give the same warnings about the host.
	report, err := agent.Check(agent.CheckOptions{Policy: o.Policy, Dirs: o.Dirs, Defined: o.Defined, Negated: o.Negated, Server: fleet.CheckServer, Warn: func(string) {}})
	if !asJSON {
		for _, mistake := range slices.Concat(report.Warnings, report.Errors) {
			cmd.PrintErrln(mistake)
		}
		for _, fight := range report.Fights {
			cmd.PrintErrln(fight)
		}
	}
	if err != nil || report.OK {
		return cli.BadInput(err)
	}
	if asJSON {
		err = cli.PrintJSON(cmd.OutOrStdout(), report)
	}
	return cli.BadInput(errors.Join(errors.New("the policy has errors, so it was not tried"), err))
}

func verifyPolicy(cmd *cobra.Command, o agent.VerifyOptions, asJSON bool) error {
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	o.Progress = func(message string) {
		if cli.IsTerminal(cmd.ErrOrStderr()) {
			cli.Warnf(cmd, "%s", message)
		}
	}
	report, err := agent.Verify(ctx, o)
	switch {
	case ctx.Err() != nil:
		return errors.New("interrupted")
	case err != nil:
		return cli.BadInput(err)
	case asJSON:
		err = cli.PrintJSON(cmd.OutOrStdout(), report)
	default:
		for _, warning := range report.Warnings {
			cli.Warnf(cmd, "warning: %s", warning)
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), report)
	}
	if err != nil || report.Converges {
		return err
	}
	return cli.Exit(cli.ExitFailure, nil)
}

func verifyInsideCommand() *cobra.Command {
	return &cobra.Command{
		Use:     agent.VerifyInsideCommand + " ROLE",
		Short:   "Do verify's work inside its view",
		Example: "  envagent verify -f site.cf # starts it",
		Hidden:  true,
		Args:    cli.Args(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return cli.BadInput(agent.VerifyInside(cmd.Context(), args[0]))
		},
	}
}

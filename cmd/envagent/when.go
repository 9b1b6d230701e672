package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"homeostat/agent"
	"homeostat/internal/cli"
	"homeostat/internal/state/statedir"
	"homeostat/internal/units"
)

const (
	// exitSkipped is EX_TEMPFAIL of sysexits.h: try again later.
	exitSkipped = 75
	// exitGateError is the one code that systemd's ExecCondition takes for a failure, not a no.
	exitGateError = 255
)

type whenOptions struct {
	stateDir *string
	wait     units.Duration
	thenRun  bool
	asJSON   bool
}

func whenCommand(stateDir *string) *cobra.Command {
	options := &whenOptions{stateDir: stateDir}
	cmd := &cobra.Command{
		Use:   "when EXPRESSION [-- COMMAND [ARGUMENT...]]",
		Short: "Run a command only if a class expression holds",
		Long: `Run a command only if a class expression holds.

Classes are joined by ! (not), . or & (and), | or || (or), and parentheses.
'envagent classes' lists those that are set.

Exit status:
  with a command     the command's own, or 75 if it was skipped
  without a command  0 if the expression holds, 1 if not
  255                a wrong call, a misspelt class, or a command that cannot start`,
		Example: `  envagent when 'Hr06.!(www_in_high_dev3|wwws_in_high_dev3)' -- /usr/local/bin/backup
  envagent when --wait 2h --then-run '!host_anomalous' -- updatedb
  envagent when 'envd_fresh.!(host_anomalous|any_limit)' && echo all is well`,
		Args: options.checkArgs,
		RunE: options.run,
	}
	cmd.Flags().Var(&options.wait, "wait", "wait this long for the expression, with time classes fixed at the start")
	cmd.Flags().BoolVar(&options.thenRun, "then-run", false, "go ahead anyway when --wait runs out")
	cmd.Flags().BoolVar(&options.asJSON, "json", false, "print the decision as JSON")
	cli.SetErrorCode(cmd, exitGateError)
	return cmd
}

func (o *whenOptions) checkArgs(cmd *cobra.Command, args []string) error {
	dash := cmd.ArgsLenAtDash()
	switch {
	case len(args) == 0 || dash == 0:
		return errors.New("give a class expression, such as '!host_anomalous', before any --")
	case len(args) > 1 && dash != 1:
		return fmt.Errorf("unexpected %q after the expression; quote the expression, and put -- before a command", args[1])
	case dash == len(args):
		return errors.New("give a command after --")
	case o.thenRun && !cmd.Flags().Changed("wait"):
		return errors.New("--then-run needs --wait")
	}
	return nil
}

func (o *whenOptions) run(cmd *cobra.Command, args []string) error {
	runDirs, err := statedir.Feeds(*o.stateDir)
	if err != nil {
		return err
	}
	dirs, _ := statedir.Resolve(*o.stateDir) // Without a home there are no persistent classes.
	decision, err := agent.Gate{
		Dirs:       dirs,
		Expression: args[0],
		RunDirs:    runDirs,
		Wait:       time.Duration(o.wait),
		Notify:     func(message string) { cli.Warnf(cmd, "%s", message) },
	}.Decide()
	if err != nil {
		return err
	}
	if o.asJSON {
		if err := cli.PrintJSON(cmd.OutOrStdout(), decision); err != nil {
			return err
		}
	}
	command := args[1:]
	switch {
	case decision.Holds:
	case o.thenRun:
		cli.Warnf(cmd, "the wait is over; going ahead although %s", decision.Reason())
	case len(command) == 0:
		return cli.Exit(cli.ExitFailure, fmt.Errorf("no: %s", decision.Reason()))
	default:
		return cli.Exit(exitSkipped, fmt.Errorf("skipped %s: %s", command[0], decision.Reason()))
	}
	if len(command) == 0 {
		return nil
	}
	return agent.Exec(command)
}

package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"homeostat/agent"
	"homeostat/internal/class/classexpr"
	"homeostat/internal/cli"
	"homeostat/internal/state/statedir"
	"homeostat/internal/units"
)

func runCommand(stateDir *string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [-f FILE]",
		Short: "Bring this host to the state that a policy describes",
		Long: `Bring this host to the state that a cfengine 2 policy describes. Away from a terminal it prints only
alerts, trouble and what commands print.
Exits 0 if no rule failed, 1 if one did, and 2 if the policy was refused and so changed nothing.`,
		Example: `  envagent run -n -f site.cf                       # show what would change
  envagent run -I -f site.cf                       # change it, and tell each repair
  envagent run -n -f site.cf -D cpu_high_anomalous # try an anomaly`,
		Args: cli.Args(0, 0),
	}
	var o agent.RunOptions
	flags := cmd.Flags()
	flags.StringVarP(&o.Policy, "file", "f", "", policyFlagUsage)
	flags.BoolVarP(&o.Dry, "dry-run", "n", false, "change nothing, and show what would change")
	flags.BoolVar(&o.Record, "record", false, "with -n, add the run to the history, as every other run is")
	flags.BoolVarP(&o.Verbose, "verbose", "v", false, "tell how each rule ends, with diffs and the policy's warnings")
	flags.BoolVarP(&o.Inform, "inform", "I", false, "tell each repair")
	flags.BoolVarP(&o.IgnoreLocks, "no-lock", "K", false, "ignore IfElapsed, other agents' locks, at=, every= and spread=")
	flags.BoolVarP(&o.NoSplay, "no-splay", "q", false, "do not wait for SplayTime")
	flags.BoolVar(&o.Update, "update", false, "first run the update.conf beside the file, as is done in a folder")
	flags.StringVar(&o.Snapshot, "snapshot", "", "run this saved copy of the policy")
	_ = flags.MarkHidden("snapshot")
	orderFlags(cmd, &o)
	classFlags(cmd, &o.Defined, &o.Negated)
	asJSON := flags.Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if o.Dirs, err = statedir.Resolve(*stateDir); err != nil {
			return cli.BadInput(err)
		}
		return runPolicy(cmd, o, *asJSON)
	}
	return cmd
}

const policyFlagUsage = "the policy `file`, or a folder with cfagent.conf (default $CFINPUTS, else /etc/homeostat/inputs)"

func runPolicy(cmd *cobra.Command, o agent.RunOptions, asJSON bool) error {
	// To listen for a signal that is ignored would undo nohup.
	stoppers := append(slices.DeleteFunc([]os.Signal{os.Interrupt, syscall.SIGHUP}, signal.Ignored), syscall.SIGTERM)
	ctx, stop := signal.NotifyContext(cmd.Context(), stoppers...)
	defer stop()
	// A reader that goes away, as head does, must not end the agent between two rules.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	watched := cli.IsTerminal(cmd.OutOrStdout())
	o.Out, o.Inform = cmd.OutOrStdout(), o.Inform || watched
	if asJSON {
		o.Out = io.Discard
	}
	o.Warn = func(message string) { cli.Warnf(cmd, "warning: %s", message) }
	o.Progress = func(message string) {
		if watched || o.Verbose {
			cli.Warnf(cmd, "%s", message)
		}
	}
	report, err := agent.Run(ctx, o)
	if err != nil {
		return refuse(cmd, report, asJSON, err)
	}
	if asJSON {
		err = cli.PrintJSON(cmd.OutOrStdout(), report)
	} else {
		printEnd(cmd, report, watched || o.Verbose || o.Dry)
	}
	switch {
	case report.Refused:
		return cli.BadInput(errors.New("the policy has errors, so none of it was run"))
	case ctx.Err() != nil:
		return errors.New("interrupted")
	case !report.OK():
		return cli.Exit(cli.ExitFailure, nil)
	}
	return err
}

// refuse ends a run whose policy could not be read, and still tells what update.conf did.
func refuse(cmd *cobra.Command, report *agent.RunReport, asJSON bool, err error) error {
	if !asJSON {
		printEnd(cmd, report, false)
		return cli.BadInput(err)
	}
	report.Refused, report.Errors = true, append(report.Errors, agent.Mistake{File: report.Policy, Problem: err.Error()})
	return cli.BadInput(errors.Join(err, cli.PrintJSON(cmd.OutOrStdout(), report)))
}

func printEnd(cmd *cobra.Command, report *agent.RunReport, inFull bool) {
	for _, mistake := range report.Errors {
		cmd.PrintErrln(mistake)
	}
	if !inFull || report.Refused {
		return
	}
	for _, doubt := range report.PolicyWarnings {
		cmd.PrintErrln(doubt)
	}
	if report.Order == "random" {
		cli.Warnf(cmd, "the order was random; --seed %d repeats it", report.Seed)
	}
	_, _ = fmt.Fprintln(cmd.OutOrStdout(), report.Summary())
}

// classFlags adds -D and -N.
func classFlags(cmd *cobra.Command, defined, negated *[]string) {
	cmd.Flags().VarP((*classNames)(defined), "define", "D", "set these classes, as in a,b")
	cmd.Flags().VarP((*classNames)(negated), "negate", "N", "keep these classes unset, whatever sets them")
}

// classNames is a flag that may be repeated, and takes cfengine's separators.
type classNames []string

func (c *classNames) String() string { return strings.Join(*c, ",") }
func (c *classNames) Type() string   { return "classes" }

func (c *classNames) Set(list string) error {
	for name := range strings.FieldsFuncSeq(list, func(r rune) bool { return strings.ContainsRune(",.: ", r) }) {
		if classexpr.Canonify(name) != name {
			return fmt.Errorf("%q is not a class; use letters, digits and _", name)
		}
		*c = append(*c, name)
	}
	return nil
}

// orderFlags adds --order, --delay and --seed.
func orderFlags(cmd *cobra.Command, o *agent.RunOptions) {
	flags := cmd.Flags()
	flags.StringVar(&o.Order, "order", "", "take the rules in this `order`: written, random or critical (default RuleOrder, else written)")
	cli.Choices(cmd, "order", "written", "random", "critical")
	flags.Func("delay", "wait a random time up to this `duration` before each rule (default RuleDelay)", func(text string) error {
		delay, err := units.ParseDuration(text)
		o.Delay = &delay
		return err
	})
	flags.Func("seed", "repeat the random choices of the run that reported this `number`", func(text string) error {
		seed, err := strconv.ParseUint(text, 10, 64)
		if err != nil {
			return errors.New("give a whole number from 0 up, such as the seed in a run's JSON")
		}
		o.Seed = &seed
		return nil
	})
}

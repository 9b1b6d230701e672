package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"homeostat/agent/fleet"
	"homeostat/internal/cli"
	"homeostat/internal/state/statedir"
	"homeostat/internal/text/moment"
	"homeostat/internal/text/plaintext"
)

func switchCommand(stateDir *string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "switch REVISION",
		Short: "Serve one git revision of the policy to all hosts",
		Long: `Check the policy in a commit, tag or branch of the hub's repository, and make it
live. Hosts get it when they next ask. A branch stands for the commit that it has
now: later commits reach no host until the next switch.

Exits 1 outside the maintenance windows, and 2 if the revision is unknown or has errors.`,
		Example: `  envagent fleet switch main
  envagent fleet switch -n v42
  envagent fleet switch v42 --force --reason "the certificate expires tonight"`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("name one commit, tag or branch, as in: envagent fleet switch main")
			}
			return nil
		},
	}
	var o fleet.SwitchOptions
	cmd.Flags().BoolVar(&o.Unchecked, "unchecked", false, "serve a policy in which the hub finds errors; this is logged")
	return withSwitching(cmd, stateDir, &o)
}

func rollbackCommand(stateDir *string) *cobra.Command {
	return withSwitching(&cobra.Command{
		Use:   "rollback",
		Short: "Serve the revision that was live before this one",
		Long: `Go back to the revision that was live before this one. Each rollback goes one
further back. If a rollout has moved some hosts, the first one returns those to the
live revision. Hosts then converge on the old policy, which does not undo the
changes that it has no rule for. It lists what the hosts reported as changed.`,
		Example: `  envagent fleet rollback --reason "nginx will not start"
  envagent fleet rollback --force`,
		Args: cli.Args(0, 0),
	}, stateDir, &fleet.SwitchOptions{Back: true})
}

func leftoversCommand(stateDir *string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "leftovers",
		Short: "List the changes that the latest rollback has not undone",
		Long: `List what the withdrawn revisions changed on each host, and the old one has not
changed again. Exits 1 if the latest change of revision was not a rollback.`,
		Example: "  envagent fleet leftovers",
		Args:    cli.Args(0, 0),
	}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		dirs, err := statedir.Resolve(*stateDir)
		if err != nil {
			return err
		}
		report, err := fleet.Rollouts{Dirs: dirs, Warn: func(message string) { fmt.Fprintln(cmd.ErrOrStderr(), message) }}.Leftovers()
		if err != nil {
			return err
		}
		return printReport(cmd, *asJSON, report, report.String())
	}
	return cmd
}

func withSwitching(cmd *cobra.Command, stateDir *string, o *fleet.SwitchOptions) *cobra.Command {
	flags := cmd.Flags()
	flags.BoolVar(&o.Force, "force", false, "act outside the maintenance windows; this is logged")
	flags.BoolVarP(&o.Dry, "dry-run", "n", false, "say what would be live, and change nothing")
	flags.StringVar(&o.Reason, "reason", "", "why, for the log")
	asJSON := flags.Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if len(o.Reason) > maxReasonBytes {
			return cli.BadInput(fmt.Errorf("--reason is longer than %d bytes", maxReasonBytes))
		}
		if o.Dirs, err = statedir.Resolve(*stateDir); err != nil {
			return err
		}
		o.Revision, o.By = strings.Join(args, ""), userName()
		o.Warn = func(message string) { fmt.Fprintln(cmd.ErrOrStderr(), message) }
		report, err := fleet.SwitchRevision(cmd.Context(), *o)
		switch {
		case errors.Is(err, fleet.ErrBadRequest):
			return unfitRevision(cmd, err)
		case err != nil:
			return err
		}
		return printReport(cmd, *asJSON, report, report.String())
	}
	return cmd
}

// unfitRevision prints the mistakes in a revision's policy as lines, and returns the verdict.
func unfitRevision(cmd *cobra.Command, err error) error {
	summary, mistakes, found := strings.Cut(err.Error(), "\n")
	if found {
		cmd.PrintErrln(plaintext.SafeLines(mistakes))
	}
	return cli.BadInput(errors.New(summary))
}

func revisionLogCommand(stateDir *string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "log",
		Short: "Show which revision was live when, who chose it and why",
		Long:  "Show which revision the hub served when, oldest first.\nTimes are like " + moment.Examples + ".",
		Example: `  envagent fleet log
  envagent fleet log --at now
  envagent fleet log --host web1 --at "yesterday 14:00"`,
		Args: cli.Args(0, 0),
	}
	var at, since, until moment.Flag
	flags := cmd.Flags()
	flags.Var(&at, "at", "only what was live at this time")
	flags.Var(&since, "since", "only what was live at or after this time")
	flags.Var(&until, "until", "only what was live at or before this time")
	host := flags.String("host", "", "only what this host was offered")
	asJSON := flags.Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		switch {
		case !at.IsZero() && (!since.IsZero() || !until.IsZero()):
			return cli.BadInput(errors.New("give --at, or --since and --until, not both"))
		case !at.IsZero():
			since, until = at, at
		case !until.IsZero() && until.Before(since.Time):
			return cli.BadInput(errors.New("--until is before --since"))
		}
		dirs, err := statedir.Resolve(*stateDir)
		if err != nil {
			return err
		}
		report, err := fleet.RevisionLog(fleet.RevisionLogOptions{
			Dirs: dirs, Host: *host, Since: since.Time, Until: until.Time,
			Warn: func(message string) { cli.Warnf(cmd, "warning: %s", message) },
		})
		if err != nil {
			return err
		}
		if *asJSON {
			return cli.PrintJSON(cmd.OutOrStdout(), report)
		}
		_, err = fmt.Fprint(cmd.OutOrStdout(), report.Text(time.Now()))
		return err
	}
	return cmd
}

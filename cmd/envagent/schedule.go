package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"

	"github.com/coreos/go-systemd/v22/journal"
	"github.com/spf13/cobra"

	"homeostat/agent"
	"homeostat/internal/cli"
	"homeostat/internal/state/statedir"
)

func scheduleCommand(stateDir *string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "schedule [-f FILE]",
		Short: "Run a policy on its schedule, and when an anomaly that it names begins",
		Long: `Run a policy when one of its schedule classes holds (hourly by default), and within two seconds of the
start of an anomaly that it names. Each run's output is kept, and mailed if it differs from the last.
While the policy is broken, the last good one is run. The scheduler stays in the foreground.`,
		Example: `  envagent schedule -f site.cf
  envagent schedule -f site.cf --once -q   # one run, now, with its mail`,
		Args: cli.Args(0, 0),
	}
	var o agent.ScheduleOptions
	flags := cmd.Flags()
	flags.StringVarP(&o.Policy, "file", "f", "", policyFlagUsage)
	flags.BoolVarP(&o.Once, "once", "F", false, "make one run, whatever the schedule says, and exit")
	flags.BoolVarP(&o.Inform, "inform", "I", false, "have runs tell each repair")
	flags.BoolVarP(&o.NoSplay, "no-splay", "q", false, "do not wait for SplayTime")
	flags.BoolP("foreground", "g", false, "accepted for cfexecd's sake")
	_ = flags.MarkHidden("foreground")
	classFlags(cmd, &o.Defined, &o.Negated)
	asJSON := flags.Bool("json", false, "print a line of JSON for each run")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if o.Dirs, err = statedir.Resolve(*stateDir); err != nil {
			return cli.BadInput(err)
		}
		self, err := os.Executable()
		if err != nil {
			return err
		}
		o.Program = []string{self, "--state-dir=" + *stateDir}
		return schedule(cmd, o, *asJSON)
	}
	return cmd
}

func schedule(cmd *cobra.Command, o agent.ScheduleOptions, asJSON bool) error {
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	reload := make(chan os.Signal, 1)
	signal.Notify(reload, syscall.SIGHUP)
	// Runs and mail go on when the log's reader has gone.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	var printing sync.Mutex
	failed := false
	toJournal, _ := journal.StdoutIsJournalStream() // A malformed $JOURNAL_STREAM names no stream.
	o.Reload = reload
	o.Log = func(message string) { cli.Warnf(cmd, "%s", message) }
	o.Done = func(run agent.ScheduledRun) {
		printing.Lock()
		defer printing.Unlock()
		failed = run.Failed || run.Mail == "queued"
		if asJSON {
			_ = json.NewEncoder(cmd.OutOrStdout()).Encode(run)
			return
		}
		if !o.Once {
			o.Log(describeRun(run))
		}
		// Other users read the journal, so it is only told where the output lies.
		if toJournal {
			if o.Once {
				o.Log(describeRun(run))
			}
			return
		}
		// Under cron, what has been mailed or held back as unchanged must not be mailed by cron too.
		if run.Mail == "" || run.Mail == "queued" || cli.IsTerminal(cmd.OutOrStdout()) {
			_, _ = fmt.Fprint(cmd.OutOrStdout(), run.Output)
		}
	}
	err := agent.Schedule(ctx, o)
	switch {
	case errors.Is(err, agent.ErrNoPolicy):
		return cli.BadInput(err)
	case err == nil && o.Once && failed:
		return cli.Exit(cli.ExitFailure, nil)
	}
	return err
}

func describeRun(run agent.ScheduledRun) string {
	text := "scheduled run"
	if len(run.Anomalies) > 0 {
		text = "run for " + strings.Join(run.Anomalies, ", ")
	}
	switch {
	case run.LastGood:
		text += " used the last good policy"
	case run.Failed:
		text += " failed"
	default:
		text += " done"
	}
	if run.OutputFile != "" {
		text += "; output in " + run.OutputFile
	}
	if run.Mail != "" {
		text += "; mail " + run.Mail
	}
	return text
}

package main

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"homeostat/agent"
	"homeostat/internal/cli"
	"homeostat/internal/state/statedir"
	"homeostat/internal/units"
)

func undoCommand(stateDir *string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "undo RUN",
		Short: "Put back the files that a run changed, and pause the agent",
		Long: `Put back the files that a run changed, from the agent's backups, and lift its countermeasures. RUN is a number
from envagent history. A file that has changed since is left alone. The agent is paused first, so that the
next run does not make the changes again.
Exits 1 if a file was left alone or could not be put back. What cannot be undone, such as a command, is listed.`,
		Example: `  envagent undo -n 42   # show what would be put back
  envagent undo 42
  envagent pause --resume   # once the policy is mended`,
		Args: cli.Args(1, 1),
	}
	var o agent.UndoOptions
	length := units.Duration(24 * time.Hour)
	flags := cmd.Flags()
	flags.BoolVarP(&o.Dry, "dry-run", "n", false, "change nothing, and show what would be put back")
	flags.Var(&length, "pause-for", "how long to pause the agent")
	asJSON := flags.Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		sequence, err := strconv.ParseUint(args[0], 10, 63)
		switch {
		case err != nil:
			return cli.BadInput(fmt.Errorf("%.40q is not the number of a run; envagent history gives them", args[0]))
		case length <= 0 || time.Duration(length) > maxPause:
			return cli.BadInput(errors.New("--pause-for must be more than 0 and at most 366d"))
		}
		if o.Dirs, err = statedir.Resolve(*stateDir); err != nil {
			return cli.BadInput(err)
		}
		o.Warn = func(message string) { cli.Warnf(cmd, "warning: %s", message) }
		if o.Out = cmd.OutOrStdout(); *asJSON {
			o.Out = io.Discard
		}
		report, err := agent.Undo(cmd.Context(), o, sequence, time.Now().Add(time.Duration(length)), userName())
		if errors.Is(err, agent.ErrNoSuchRun) {
			return cli.BadInput(err)
		} else if err != nil {
			return err
		}
		if *asJSON {
			err = cli.PrintJSON(cmd.OutOrStdout(), report)
		}
		if printUndoEnd(o, report); report.Counts.Failed > 0 {
			return cli.Exit(cli.ExitFailure, nil)
		}
		return err
	}
	return cmd
}

func printUndoEnd(o agent.UndoOptions, report *agent.UndoReport) {
	for _, line := range report.NotUndone {
		_, _ = fmt.Fprintln(o.Out, "cannot undo: "+line)
	}
	status, _ := agent.PauseStatusAt(o.Dirs, time.Now()) // Undo has read the pause.
	switch {
	case len(report.Rules) == 0:
		_, _ = fmt.Fprintln(o.Out, "nothing to put back")
	case status.Paused && !o.Dry:
		status.Suspended, status.InForce = nil, nil
		_, _ = fmt.Fprintf(o.Out, "%s; mend the policy, then run `envagent pause --resume`\n", status)
	}
}

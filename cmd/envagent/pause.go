package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/user"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"homeostat/agent"
	"homeostat/internal/cli"
	"homeostat/internal/state/statedir"
	"homeostat/internal/units"
)

const (
	maxPause       = 366 * 24 * time.Hour
	maxReasonBytes = 1000
)

func pauseCommand(stateDir *string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pause [--for DURATION --reason TEXT]",
		Short: "Make every run dry for a while, or show what is paused, suspended and in force",
		Long: `Make every run dry for a while, across reboots. A run that is under way goes on.
With no flags, show whether the agent is paused, which rules are suspended for having
answered an anomaly too often, and which countermeasures are still to be taken back.`,
		Example: `  envagent pause --for 2h --reason "moving the database"
  envagent pause
  envagent pause --lift 192.0.2.66
  envagent pause --resume`,
		Args: cli.Args(0, 0),
	}
	var length units.Duration
	flags := cmd.Flags()
	flags.Var(&length, "for", "how long to pause, such as 30m, 2h or 3d")
	reason := flags.String("reason", "", "why, for whoever wonders; every run shows it")
	resume := flags.Bool("resume", false, "end the pause now")
	resumeRules := flags.Bool("resume-rules", false, "let suspended rules act again")
	lift := flags.StringSlice("lift", nil, "take back now the countermeasures with these `numbers` or culprits, or all")
	asJSON := flags.Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		begin := flags.Changed("for")
		switch {
		case begin && *resume:
			return cli.BadInput(errors.New("give --for or --resume, not both"))
		case !begin && flags.Changed("reason"):
			return cli.BadInput(errors.New("say how long to pause, as in --for 2h"))
		case begin && (length <= 0 || time.Duration(length) > maxPause):
			return cli.BadInput(errors.New("--for must be more than 0 and at most 366d; --resume ends a pause"))
		case len(*reason) > maxReasonBytes:
			return cli.BadInput(fmt.Errorf("--reason is longer than %d bytes", maxReasonBytes))
		}
		dirs, err := statedir.Resolve(*stateDir)
		now := time.Now()
		if err == nil && begin {
			err = agent.Pause(dirs, now, now.Add(time.Duration(length)), *reason, userName())
		}
		if err == nil && *resume {
			err = agent.Resume(dirs)
		}
		if err == nil && *resumeRules {
			err = resumeSuspended(cmd, dirs)
		}
		if err == nil {
			err = liftCountermeasures(cmd, dirs, *lift)
		}
		if err != nil {
			return err
		}
		if begin && dirs.Fallback != "" {
			cli.Warnf(cmd, "warning: this pauses only your own runs; use sudo to pause the system's")
		}
		return printPause(cmd, dirs, now, *asJSON)
	}
	return cmd
}

func printPause(cmd *cobra.Command, dirs statedir.Dirs, now time.Time, asJSON bool) error {
	status, err := agent.PauseStatusAt(dirs, now)
	if err != nil && status.Until.IsZero() { // Trouble with the suspensions must not hide a pause.
		return err
	}
	if asJSON {
		return errors.Join(err, cli.PrintJSON(cmd.OutOrStdout(), status))
	}
	_, unprinted := fmt.Fprintln(cmd.OutOrStdout(), status)
	return errors.Join(err, unprinted)
}

func liftCountermeasures(cmd *cobra.Command, dirs statedir.Dirs, words []string) error {
	if len(words) == 0 {
		return nil
	}
	err := agent.Lift(cmd.Context(), agent.UndoOptions{Dirs: dirs, Out: cmd.ErrOrStderr(), Warn: func(message string) { cli.Warnf(cmd, "warning: %s", message) }}, words)
	if errors.Is(err, agent.ErrNotInForce) {
		return cli.BadInput(err)
	}
	return err
}

func resumeSuspended(cmd *cobra.Command, dirs statedir.Dirs) error {
	rules, err := agent.ResumeRules(dirs)
	if err != nil {
		return err
	}
	for _, r := range rules {
		cli.Warnf(cmd, "resumed %s", r.Rule)
	}
	if len(rules) == 0 {
		cli.Warnf(cmd, "no rule was suspended")
	}
	return nil
}

// userName names the person at the keyboard, also through sudo.
func userName() string {
	name := "user " + strconv.Itoa(os.Getuid())
	if account, err := user.Current(); err == nil {
		name = account.Username
	}
	return cmp.Or(os.Getenv("SUDO_USER"), name)
}

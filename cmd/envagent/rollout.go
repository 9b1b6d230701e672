package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"homeostat/agent/fleet"
	"homeostat/internal/cli"
	"homeostat/internal/state/statedir"
	"homeostat/internal/text/plaintext"
	"homeostat/internal/units"
)

// rolloutAction is what one subcommand does. Each then prints how the rollout stands.
type rolloutAction func(ctx context.Context, hub fleet.Rollouts, args []string) (fleet.RolloutReport, error)

func rolloutCommand(stateDir *string) *cobra.Command {
	status := func(_ context.Context, hub fleet.Rollouts, _ []string) (fleet.RolloutReport, error) {
		return hub.Status()
	}
	cmd := withRolloutAction(&cobra.Command{
		Use:   "rollout",
		Short: "Take a revision through the fleet in steps, and send it back on an anomaly",
		Long: `Take a revision through the fleet in steps. A step passes when its hosts have
converged and their daemons have seen no new anomaly for as long as it says:

  [[step]]
  revision = "v42"
  hosts = "canary"
  watch = "30m"
  observables = ["cpu", "loadavg"]

  [[step]]
  hosts = "any"

With no subcommand, show how the latest rollout stands.`,
		Example: `  envagent fleet rollout start v42.toml
  envagent fleet rollout`,
	}, stateDir, status)
	cmd.AddCommand(
		startRolloutCommand(stateDir),
		withRolloutAction(&cobra.Command{
			Use:     "status",
			Short:   "Show which hosts the rollout waits for, or what going back did not undo",
			Example: "  envagent fleet rollout status --json",
		}, stateDir, status),
		awaitRolloutCommand(stateDir),
		resumeRolloutCommand(stateDir),
		withReason(&cobra.Command{
			Use:     "abort",
			Short:   "End the rollout, and give each host the revision that it had before",
			Example: "  envagent fleet rollout abort --reason 'the shop is slow'",
		}, stateDir, func(ctx context.Context, hub fleet.Rollouts, _ []string) (fleet.RolloutReport, error) {
			return hub.Abort(ctx)
		}),
	)
	return cmd
}

func startRolloutCommand(stateDir *string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "start FILE",
		Short: "Check a rollout's file and its revisions, and begin its first step",
		Example: `  envagent fleet rollout start -n v42.toml
  envagent fleet rollout start v42.toml`,
		Args: cli.Args(1, 1),
	}
	force := cmd.Flags().Bool("force", false, "begin every step even outside the maintenance windows; this is logged")
	dry := cmd.Flags().BoolP("dry-run", "n", false, "only check, and show the hosts of each step")
	return withReason(cmd, stateDir, func(ctx context.Context, hub fleet.Rollouts, args []string) (fleet.RolloutReport, error) {
		return hub.Start(ctx, args[0], *force, *dry)
	})
}

func awaitRolloutCommand(stateDir *string) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "wait",
		Short:   "Wait until the rollout ends or halts; exit 0 only if every step passed",
		Example: "  envagent fleet rollout wait --timeout 6h && echo rolled out",
	}
	var timeout units.Duration
	cmd.Flags().Var(&timeout, "timeout", "stop waiting after this long; the rollout goes on")
	done := false
	run := withRolloutAction(cmd, stateDir, func(ctx context.Context, hub fleet.Rollouts, _ []string) (fleet.RolloutReport, error) {
		if cmd.Flags().Changed("timeout") {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, time.Duration(timeout))
			defer cancel()
		}
		report, err := hub.Wait(ctx)
		done = report.Done()
		return report, err
	}).RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := run(cmd, args); err != nil || done {
			return err
		}
		return cli.Exit(cli.ExitFailure, nil)
	}
	return cmd
}

func resumeRolloutCommand(stateDir *string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resume",
		Short: "Let a halted rollout go on, or stop waiting for a host",
		Example: `  envagent fleet rollout resume
  envagent fleet rollout resume --without web7`,
	}
	without := cmd.Flags().StringSlice("without", nil, "hosts that still get the revision, but are not watched or waited for")
	return withReason(cmd, stateDir, func(ctx context.Context, hub fleet.Rollouts, _ []string) (fleet.RolloutReport, error) {
		return hub.Resume(ctx, *without)
	})
}

// withReason is withRolloutAction, for a command that changes the rollout.
func withReason(cmd *cobra.Command, stateDir *string, action rolloutAction) *cobra.Command {
	reason := cmd.Flags().String("reason", "", "why, for the log")
	return withRolloutAction(cmd, stateDir, func(ctx context.Context, hub fleet.Rollouts, args []string) (fleet.RolloutReport, error) {
		hub.Reason = *reason
		return action(ctx, hub, args)
	})
}

func withRolloutAction(cmd *cobra.Command, stateDir *string, action rolloutAction) *cobra.Command {
	if cmd.Args == nil {
		cmd.Args = cli.Args(0, 0)
	}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dirs, err := statedir.Resolve(*stateDir)
		if err != nil {
			return err
		}
		warn := func(message string) { cmd.PrintErrln("envagent: warning: " + plaintext.SafeLines(message)) }
		report, err := action(cmd.Context(), fleet.Rollouts{Dirs: dirs, By: userName(), Warn: warn}, args)
		switch {
		case errors.Is(err, fleet.ErrBadRequest) && strings.Contains(err.Error(), "\n"):
			cmd.PrintErrln(plaintext.SafeLines(err.Error()))
			return cli.BadInput(errors.New("the rollout is not started"))
		case errors.Is(err, fleet.ErrBadRequest):
			return cli.BadInput(err)
		case err != nil:
			return err
		case *asJSON:
			return cli.PrintJSON(cmd.OutOrStdout(), report)
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), report)
		return err
	}
	return cmd
}

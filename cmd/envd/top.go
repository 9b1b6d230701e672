package main

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"homeostat/envd/top"
	"homeostat/internal/cli"
	"homeostat/internal/text/moment"
)

func topCommand(stateDir *string) *cobra.Command {
	var asJSON bool
	var at moment.Flag
	cmd := &cobra.Command{
		Use:   "top",
		Short: "Watch the host, its services and its processes against normal, now or at any stored time",
		Long: `Show the host's verdict, what is strangest, and services and processes beside what is usual for them.
Keys step through time and jump to incidents; ? lists them. The daemon need not be running.
With --json, or into a pipe, print once; without --at, that exits 1 if the daemon is down or stuck.`,
		Example: `  envd top
  envd top --at 03:12
  envd top --at 'yesterday 23:00' --json | jq .processes`,
		Args: cli.Args(0, 0),
	}
	cmd.Flags().Var(&at, "at", "show the host as it was then, such as "+pastExamples)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the moment once, as JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		dirs, err := readerDirs(*stateDir)
		if err != nil {
			return cli.BadInput(err)
		}
		view, err := top.Open(cmd.Context(), dirs, at.Time, time.Now)
		switch out := cmd.OutOrStdout(); {
		case err != nil:
			return markMistake(err)
		case asJSON:
			err = cli.PrintJSON(out, view.Moment)
		case !cli.IsTerminal(out) || os.Getenv("TERM") == "dumb":
			_, err = fmt.Fprint(out, view.Text(cmd.Context()))
		default:
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
			defer stop()
			return view.Run(ctx, cli.Colour(out))
		}
		if err == nil && view.Stale() {
			return cli.Exit(cli.ExitFailure, nil)
		}
		return err
	}
	return cmd
}

const pastExamples = "03:12, yesterday 23:00, 2026-03-02 14:00 or 2h (ago)"

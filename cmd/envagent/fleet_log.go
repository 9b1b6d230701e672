package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"homeostat/agent/fleet"
	"homeostat/internal/cli"
	"homeostat/internal/state/statedir"
	"homeostat/internal/text/moment"
)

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

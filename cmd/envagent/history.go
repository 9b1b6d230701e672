package main

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/spf13/cobra"

	"homeostat/agent"
	"homeostat/agent/fleet"
	"homeostat/internal/cli"
	"homeostat/internal/state/statedir"
	"homeostat/internal/text/moment"
)

func historyCommand(stateDir *string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "history [--since TIME] [--path PATH]",
		Short: "Show what runs have changed, and how long things were wrong",
		Long: `Show each repair with its diff, the revision of the policy that made it, and how long things were wrong.
A time is written as ` + moment.Examples + `.`,
		Example: `  envagent history --since 2h                        # what changed before this broke?
  envagent history --path /etc/ssh/sshd_config       # how long was this wrong?
  envagent history --json | jq '.wrong[] | select(.ended_as == null)'`,
		Args: cli.Args(0, 0),
	}
	var since, until moment.Flag
	flags := cmd.Flags()
	flags.Var(&since, "since", "leave out what was over before this time")
	flags.Var(&until, "until", "leave out what began after this time")
	path := flags.String("path", "", "only this file, folder, wildcard, package, unit or process")
	all := flags.Bool("all", false, "list the runs that found nothing new too")
	noDiff := flags.Bool("no-diff", false, "leave the diffs out of the text")
	asJSON := flags.Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case flags.Changed("path") && *path == "":
			return cli.BadInput(errors.New("--path is empty; name a file or folder, or leave the flag out"))
		case !until.IsZero() && until.Before(since.Time):
			return cli.BadInput(errors.New("--until is before --since; swap them"))
		}
		dirs, err := statedir.Resolve(*stateDir)
		if err != nil {
			return cli.BadInput(err)
		}
		read := agent.History
		if host := strings.Join(args, ""); host != "" {
			read = func(o agent.HistoryOptions) (*agent.HistoryReport, error) { return fleet.History(host, o) }
		}
		report, err := read(agent.HistoryOptions{
			Dirs: dirs, Since: since.Time, Until: until.Time, Path: *path,
			Warn: func(message string) { cli.Warnf(cmd, "warning: %s", message) },
		})
		if errors.Is(err, fs.ErrPermission) {
			return fmt.Errorf("%w; only the agent's user can read its history, so use sudo", err)
		}
		if err != nil {
			return exitCodeFor(err)
		}
		if report.Oldest.IsZero() && dirs.Fallback != "" {
			cli.Warnf(cmd, "this is the history of your own runs; use sudo for the system's")
		}
		if *asJSON {
			return cli.PrintJSON(cmd.OutOrStdout(), report)
		}
		_, err = fmt.Fprint(cmd.OutOrStdout(), report.Text(*all, !*noDiff))
		return err
	}
	return cmd
}

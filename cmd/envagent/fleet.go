package main

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/spf13/cobra"

	"homeostat/agent/fleet"
	"homeostat/internal/cli"
	"homeostat/internal/state/statedir"
	"homeostat/internal/text/moment"
)

func fleetCommand(stateDir *string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fleet",
		Short: "On a hub: see how its hosts stand, and choose the policy they get",
		Example: `  envagent fleet
  envagent fleet switch v42
  envagent fleet rollback`,
		Args: cli.Args(0, 0),
	}
	cmd.AddCommand(switchCommand(stateDir), rollbackCommand(stateDir), leftoversCommand(stateDir), revisionLogCommand(stateDir), rolloutCommand(stateDir))
	return withReports(cmd, stateDir)
}

// readingFleet gives a command --hosts, and has it run with the options that select them.
func readingFleet(cmd *cobra.Command, stateDir *string, run func(o fleet.HostsOptions, args []string) error) *cobra.Command {
	hosts := cmd.Flags().String("hosts", "", "only the hosts whose name or classes satisfy this `expression`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if cmd.Flags().Changed("hosts") && *hosts == "" {
			return cli.BadInput(errors.New("--hosts is empty; give a class expression, or leave the flag out"))
		}
		dirs, err := statedir.Resolve(*stateDir)
		if err != nil {
			return cli.BadInput(err)
		}
		err = run(fleet.HostsOptions{Dirs: dirs, Hosts: *hosts, Warn: func(message string) { cli.Warnf(cmd, "warning: %s", message) }}, args)
		if errors.Is(err, fs.ErrPermission) {
			return fmt.Errorf("%w; only the hub's user can read its reports, so use sudo", err)
		}
		return exitCodeFor(err)
	}
	return cmd
}

// withReports makes the overview what fleet does by itself, and adds the commands that read reports.
func withReports(cmd *cobra.Command, stateDir *string) *cobra.Command {
	cmd.Long = `Show how each host stood at its latest report:

  silent     it has not reported for SilentAfter, or ever
  failing    a rule failed, a policy was refused, or its run did not end
  anomalous  its daemon had an anomalous class set, or a fixed limit passed
  behind     it ran other files than those of the revision that it is served
  dirty      something is still wrong: a rule only warns of it, or the run was dry
  clean      none of these`
	cmd.Example += "\n  envagent fleet --hosts 'webservers.!canary' --state failing,silent"
	cmd.AddCommand(fleetWrongCommand(stateDir), fleetHistoryCommand(stateDir), digestCommand(stateDir), fleetMetricsCommand(stateDir))
	cmd.AddCommand(withOverview(&cobra.Command{
		Use:     "status",
		Short:   "Show how each host stands, as fleet does by itself",
		Long:    cmd.Long,
		Example: "  envagent fleet status --state failing,silent",
		Args:    cli.Args(0, 0),
	}, stateDir))
	return withOverview(cmd, stateDir)
}

func withOverview(cmd *cobra.Command, stateDir *string) *cobra.Command {
	states := cmd.Flags().StringSlice("state", nil, "only the hosts in any of these `states`")
	cli.Choices(cmd, "state", "silent", "failing", "anomalous", "behind", "dirty", "clean")
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	return readingFleet(cmd, stateDir, func(o fleet.HostsOptions, _ []string) error {
		report, err := fleet.Hosts(o, *states)
		if err != nil {
			return err
		}
		return printReport(cmd, *asJSON, report, strings.TrimSuffix(report.Text(), "\n"))
	})
}

func fleetWrongCommand(stateDir *string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "wrong [PATH]",
		Short: "Show which hosts had something wrong, and for how long",
		Long: `Show each time that a file, anything below a folder, a wildcard's match, or a package,
unit or process was wrong on a host. Without PATH, show everything that was.
A time is written as ` + moment.Examples + `.`,
		Example: `  envagent fleet wrong /etc/ssh/sshd_config
  envagent fleet wrong openssl --since 7d --hosts webservers`,
		Args: cli.Args(0, 1),
	}
	var since, until moment.Flag
	cmd.Flags().Var(&since, "since", "leave out what was over before this time")
	cmd.Flags().Var(&until, "until", "leave out what began after this time")
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	return readingFleet(cmd, stateDir, func(o fleet.HostsOptions, args []string) error {
		switch {
		case len(args) == 1 && args[0] == "":
			return cli.BadInput(errors.New("PATH is empty; name a file or folder, or leave it out"))
		case !until.IsZero() && until.Before(since.Time):
			return cli.BadInput(errors.New("--until is before --since; swap them"))
		}
		report, err := fleet.Wrong(o, strings.Join(args, ""), since.Time, until.Time)
		if err != nil {
			return err
		}
		return printReport(cmd, *asJSON, report, strings.TrimSuffix(report.Text(), "\n"))
	})
}

func fleetHistoryCommand(stateDir *string) *cobra.Command {
	cmd := historyCommand(stateDir)
	cmd.Use, cmd.Short = "history HOST", "Show what one host's runs have changed, from the records that it sent"
	cmd.Example = "  envagent fleet history web1 --since 2h"
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if len(args) != 1 || args[0] == "" {
			return errors.New("name one host, as in: envagent fleet history web1")
		}
		return nil
	}
	return cmd
}

func digestCommand(stateDir *string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "digest [--mail]",
		Short: "Show or mail what hosts in dry-run mode would change, and what else needs an eye",
		Long: `Group what each host's latest run would have changed, failed at or warned of, and list
the hosts that are silent, failing, anomalous or behind, or whose envd has stopped.

--mail sends it by smtpserver and EmailTo in cfservd.conf, and prints nothing, so that it
suits cron. No mail goes while every host is clean and no envd has stopped.`,
		Example: `  envagent fleet digest --hosts databases
  envagent fleet digest --mail`,
		Args: cli.Args(0, 0),
	}
	send := cmd.Flags().Bool("mail", false, "mail the digest")
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	return readingFleet(cmd, stateDir, func(o fleet.HostsOptions, _ []string) error {
		report, err := fleet.Digest(cmd.Context(), o, *send)
		if report == nil || *send && err == nil && !*asJSON {
			return err
		}
		return errors.Join(printReport(cmd, *asJSON, report, strings.TrimSuffix(report.Text(), "\n")), err)
	})
}

func fleetMetricsCommand(stateDir *string) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "metrics",
		Short:   "Print the fleet's figures in Prometheus's format, as MetricsListen serves them",
		Example: "  envagent fleet metrics | grep homeostat_fleet_hosts",
		Args:    cli.Args(0, 0),
	}
	return readingFleet(cmd, stateDir, func(o fleet.HostsOptions, _ []string) error {
		report, err := fleet.Hosts(o, nil)
		if err == nil {
			_, err = fmt.Fprint(cmd.OutOrStdout(), report.Metrics())
		}
		return err
	})
}

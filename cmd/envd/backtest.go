package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"homeostat/envd/query"
	"homeostat/internal/cli"
	"homeostat/internal/units"
)

// shownEpisodes is how many of the latest episodes are listed without --all.
const shownEpisodes = 20

func backtestCommand(stateDir *string) *cobra.Command {
	var asJSON, all, alerts bool
	cmd := &cobra.Command{
		Use:   "backtest EXPRESSION | --alerts",
		Short: "Say when a class expression would have held, or which alerts would have been sent",
		Long: `Say when, for how long and how often a class expression would have held over stored history.
History is judged from its start, with the present settings. Nothing is changed.`,
		Example: `  envd backtest 'wwws_in_high_anomalous.!(Saturday|Sunday)'
  envd backtest --from 2w 'Hr06.!host_anomalous'
  envd backtest --alerts --config draft.toml    # tune before being woken`,
		Args: cli.Args(0, 1),
	}
	archive, period := addArchiveFlags(cmd, stateDir), addRangeFlags(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the report, with every episode, as JSON")
	cmd.Flags().BoolVar(&all, "all", false, fmt.Sprintf("list every episode, and not just the latest %d", shownEpisodes))
	cmd.Flags().BoolVar(&alerts, "alerts", false, "list the alerts that would have been sent, by the settings of --config if it is given")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if alerts == (len(args) > 0) {
			return cli.BadInput(errors.New("give an EXPRESSION or --alerts"))
		} else if alerts {
			return archive.use(cmd, func(a *query.Archive) error {
				trial, err := a.BacktestAlerts(cmd.Context(), period.within(), archive.chosen)
				if err != nil {
					return err
				}
				return printReport(cmd, asJSON, trial, formatAlertTrial(trial, all))
			})
		}
		return archive.use(cmd, func(a *query.Archive) error {
			report, err := a.Backtest(cmd.Context(), args[0], period.within(), time.Local)
			if err != nil {
				return err
			}
			if len(report.WithoutHistory) > 0 {
				cli.Warnf(cmd, "warning: history has no samples of %s", strings.Join(report.WithoutHistory, ", "))
			}
			for _, note := range report.Notes {
				cli.Warnf(cmd, "note: %s", note)
			}
			return printReport(cmd, asJSON, report, formatBacktest(report, all))
		})
	}
	return cmd
}

func formatBacktest(r query.Backtest, all bool) string {
	if r.CoveredSeconds == 0 {
		return "There is no history to try it on. `envd import` can supply some.\n"
	}
	tried := fmt.Sprintf("%s of history, from %s to %s", formatSeconds(r.CoveredSeconds), localTime(r.From), localTime(r.To))
	if r.Count == 0 {
		return "It would never have held in " + tried + ".\n"
	}
	var out strings.Builder
	fmt.Fprintf(&out, "It would have held %s in %s.\n", counted(r.Count, "time"), tried)
	longest := 0.0
	for _, e := range r.Episodes {
		longest = max(longest, e.Seconds)
	}
	fmt.Fprintf(&out, "That is %s in all, or %s of the time, and %s at the longest", formatSeconds(r.HeldSeconds),
		units.Format(100*r.HeldSeconds/r.CoveredSeconds, units.Percent), formatSeconds(longest))
	if weeks := r.CoveredSeconds / (7 * 24 * time.Hour).Seconds(); weeks >= 1 {
		fmt.Fprintf(&out, "; %s times a week", units.Format(float64(r.Count)/weeks, units.Number))
	}
	fmt.Fprint(&out, ".\n\n")
	shown := r.Episodes
	if !all {
		shown = shown[max(0, len(shown)-shownEpisodes):]
	}
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "FROM\tTO\tFOR")
	for _, e := range shown {
		fmt.Fprintf(table, "%s %s\t%s\t%s\n", e.From.Format("Mon"), localTime(e.From), localTime(e.To), formatSeconds(e.Seconds))
	}
	_ = table.Flush()
	if hidden := r.Count - len(shown); hidden > 0 {
		fmt.Fprintf(&out, "(%d earlier; --all shows them)\n", hidden)
	}
	return out.String()
}

func formatAlertTrial(t query.AlertTrial, all bool) string {
	if t.From.IsZero() {
		return "There is no history to try it on. `envd import` can supply some.\n"
	}
	rows, incidents := [][]string{{"WHEN", "SEVERITY", "KIND", "WHAT", "TO"}}, map[string]bool{}
	for i, n := range t.Notices {
		if n.Incident != "" {
			incidents[n.Incident] = true
		}
		if all || i >= len(t.Notices)-shownEpisodes {
			rows = append(rows, []string{n.Time.Local().Format("Mon " + time.DateTime), string(n.Severity), string(n.Kind), n.Text, cmp.Or(strings.Join(n.Destinations, ", "), "-")})
		}
	}
	text := fmt.Sprintf("There would have been %s, for %s, from %s to %s.\n", counted(len(t.Notices), "notice"), counted(len(incidents), "incident"), localTime(t.From), localTime(t.To))
	if len(t.Notices) > 0 {
		text += "\n" + aligned(rows)
	}
	if hidden := len(t.Notices) + 1 - len(rows); hidden > 0 {
		text += fmt.Sprintf("(%d earlier; --all shows them)\n", hidden)
	}
	return text
}

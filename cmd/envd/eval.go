package main

import (
	"fmt"
	"io"
	"iter"
	"os"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"homeostat/datasets"
	"homeostat/envd/query"
	"homeostat/internal/cli"
)

func evalCommand() *cobra.Command {
	var asJSON bool
	var reading readFlags
	cmd := &cobra.Command{
		Use:   "eval DIR",
		Short: "Score the learner on labelled series",
		Long: `Score the learner on labelled series, without touching any state.

DIR holds CSV files, gzipped or not, each with a time, a value and a label: 0 for a normal sample.
A file with several values is judged and scored as one host.
It may also be a checkout of the Numenta Anomaly Benchmark.`,
		Example: "  envd eval labelled/\n  envd eval --sensitivity 1.5 --json NAB/",
		Args:    cli.Args(1, 1),
	}
	learning := addLearnFlags(cmd)
	reading.addSpelling(cmd)
	cmd.Flags().StringVar(&reading.timezone, "timezone", "UTC", "`zone` of the week, and of times that name none")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the figures as JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		zone, err := zoneNamed(reading.timezone, time.UTC)
		if err != nil {
			return err
		}
		settings, err := learning.settings(zone)
		if err != nil {
			return err
		}
		if info, err := os.Stat(args[0]); err != nil || !info.IsDir() {
			return cli.BadInput(fmt.Errorf("%s is not a folder; give one that holds labelled CSV files", args[0]))
		}
		reading.options.Zone = zone
		note := func(path, text string) { cli.Warnf(cmd, "%s: %s", path, text) }
		replay := query.Replay{Settings: settings}
		host := func(all []datasets.Series) iter.Seq[datasets.HostVerdict] { return replay.Host(all, 1) }
		figures, err := datasets.Evaluate(os.DirFS(args[0]), reading.options, replay.Verdicts, host, note)
		if err != nil {
			return cli.BadInput(fmt.Errorf("%s: %w", args[0], err))
		}
		if asJSON {
			return cli.PrintJSON(cmd.OutOrStdout(), figures)
		}
		return printEvaluation(cmd.OutOrStdout(), figures)
	}
	return cmd
}

func printEvaluation(w io.Writer, e datasets.Evaluation) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "Series\t%d, with %s\n", e.Series, counted(e.Samples, "sample"))
	if e.Events > 0 {
		fmt.Fprintf(table, "Events caught\t%d of %d (recall %.3f)\n", e.Caught, e.Events, e.Recall)
		fmt.Fprintf(table, "Event F1\t%.3f\nDelay F1\t%.3f\n", e.EventF1, e.DelayF1)
		fmt.Fprintf(table, "Mail F1\t%.3f, with %.2f false alerts a week\nAverage precision\t%.3f\n", e.MailF1, e.FalseMailsPerWeek, e.AveragePrecision)
	} else {
		fmt.Fprintln(table, "Events caught\tnone is labelled after the first three days and 120 samples")
	}
	if e.Explained > 0 {
		fmt.Fprintf(table, "First cause right\t%.2f of %s\n", e.FirstCause, counted(e.Explained, "incident"))
	}
	fmt.Fprintf(table, "NAB score\t%.1f standard, %.1f low false positives, %.1f low false negatives\n", e.NABStandard, e.NABLowFP, e.NABLowFN)
	fmt.Fprintf(table, "False alarms\t%d (%.2f a week for each series)\n", e.FalseAlarms, e.FalsePerWeek)
	fmt.Fprintf(table, "Alerts\t%.2f a week for each series\n", e.AlertsPerWeek)
	fmt.Fprintf(table, "Unlabelled time\t%.2f%% at dev2 or above, %.2f%% at dev3 or above, %.2f%% anomalous\n", e.Dev2Percent, e.Dev3Percent, e.AnomalousPercent)
	return table.Flush()
}

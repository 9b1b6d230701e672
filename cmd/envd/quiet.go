package main

import (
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

func quietCommand(stateDir *string) *cobra.Command {
	var options query.QuietOptions
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "quiet --for DURATION",
		Short: "Name the calmest times of the coming week for a job",
		Long: `Name the calmest times of the coming week for a job, the best first, in local time.

Each comes with the time fields of a cron line that starts the job then, and a class expression
for envagent that holds throughout. It exits 1 if too little has been learned to tell.`,
		Example: `  envd quiet --for 45m
  envd quiet --for 2h --by cpu,www_in --json`,
		Args: cli.Args(0, 0),
	}
	archive := addArchiveFlags(cmd, stateDir)
	cmd.Flags().Var((*units.Duration)(&options.For), "for", "how long the job takes, such as 45m")
	cmd.Flags().StringSliceVar(&options.By, "by", nil, "`observables` that should be calm (default cpu,loadavg)")
	cmd.Flags().IntVar(&options.Count, "count", 5, "how many times to name")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := options.Check(); err != nil {
			return cli.BadInput(err)
		}
		options.Now = time.Now()
		return archive.use(cmd, func(a *query.Archive) error {
			report, err := a.Quiet(cmd.Context(), options)
			if err != nil {
				return err
			}
			for _, note := range report.Notes {
				cli.Warnf(cmd, "%s", note)
			}
			if err := printReport(cmd, asJSON, report, quietTable(a, report)); err != nil || len(report.Windows) > 0 {
				return err
			}
			return errors.New("too little is learned to name a time; let the daemon run for a day, or give it history with `envd import`")
		})
	}
	return cmd
}

func quietTable(a *query.Archive, report query.Quiet) string {
	if len(report.Windows) == 0 {
		return ""
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "FROM\tTO\t%s\tCRON\tCLASSES\n", strings.Join(report.By, "\t"))
	for _, w := range report.Windows {
		until := "15:04"
		if w.To.Day() != w.From.Day() {
			until = "Mon 15:04"
		}
		fmt.Fprintf(table, "%s\t%s\t", w.From.Format("Mon 2006-01-02 15:04"), w.To.Format(until))
		for _, name := range report.By {
			observable, _ := a.Observable(name) // The report names only those that exist.
			fmt.Fprintf(table, "%s\t", units.Format(w.Expected[name], observable.Unit))
		}
		fmt.Fprintf(table, "%s\t%s\n", w.Cron, w.Classes)
	}
	_ = table.Flush() // A Builder does not fail.
	return text.String()
}

package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"homeostat/envd/query"
	"homeostat/internal/cli"
	"homeostat/internal/text/plaintext"
)

func importCommand(stateDir *string) *cobra.Command {
	var asJSON bool
	var options query.ImportOptions
	cmd := &cobra.Command{
		Use:   "import FILE...",
		Short: "Give the daemon history that the site already has",
		Long: `Add history from files, all or none, and relearn. - is standard input. The daemon may be running.
sysstat's columns, and series named like an observable, are taken by default; others need --map.
What history already has stays as it is, so importing again changes nothing.`,
		Example: `  for f in /var/log/sysstat/sa??; do sadf -d $f -- -A -F MOUNT; done | envd import -
  envd import --map node_load1=loadavg --map 'eth0 kB/s=net_in*1024' grafana.csv`,
		Args: cli.Args(1, cli.Unlimited),
	}
	archive, reading := addArchiveFlags(cmd, stateDir), addReadFlags(cmd)
	archive.create = true
	cmd.Flags().StringArrayVar(&options.Maps, "map", nil, "take a series as an observable: `SERIES=OBSERVABLE`, with *FACTOR after it to convert units; repeatable")
	cmd.Flags().BoolVarP(&options.DryRun, "dry-run", "n", false, "say what would be imported, and import nothing")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the report, with every series that was left, as JSON")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		keepSmall()
		var sources []query.Source
		for _, path := range paths {
			source, err := readSource(cmd, reading, path)
			if err != nil {
				return err
			}
			sources = append(sources, source)
		}
		return archive.use(cmd, func(a *query.Archive) error {
			bar := newProgress(cmd, "importing", -1)
			options.Progress = func(done, total int) {
				bar.ChangeMax(total)
				_ = bar.Set(done)
			}
			report, err := a.Import(cmd.Context(), sources, options)
			_ = bar.Finish()
			if err != nil {
				return err
			}
			return errors.Join(printReport(cmd, asJSON, report, formatImport(report, a)), emptyImport(report))
		})
	}
	return cmd
}

func readSource(cmd *cobra.Command, reading *readFlags, path string) (query.Source, error) {
	size := int64(-1)
	if info, err := os.Stat(path); err == nil && path != "-" && info.Mode().IsRegular() && info.Size() > 0 {
		size = info.Size()
	}
	bar := newProgress(cmd, "reading "+plaintext.Safe(inputName(path)), size)
	file, err := reading.read(cmd, path, func(bytesRead int64) { _ = bar.Set64(bytesRead) })
	_ = bar.Finish()
	return query.Source{Path: inputName(path), File: file}, err
}

// newProgress draws on a terminal only. A total of -1 is unknown.
func newProgress(cmd *cobra.Command, what string, total int64) *progressbar.ProgressBar {
	if !cli.IsTerminal(cmd.ErrOrStderr()) {
		return progressbar.NewOptions(1, progressbar.OptionSetVisibility(false))
	}
	return progressbar.NewOptions64(total, progressbar.OptionSetWriter(cmd.ErrOrStderr()), progressbar.OptionSetDescription(what),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish(), progressbar.OptionSetSpinnerChangeInterval(0))
}

// emptyImport is the error for files of which nothing is of use.
func emptyImport(r query.ImportReport) error {
	switch {
	case len(r.Taken) == 0:
		return cli.BadInput(errors.New("nothing was imported, since no series is an observable; say which is which, as in --map 'SERIES=loadavg'"))
	case r.Added+r.Present == 0:
		return errors.New("nothing was imported, since every sample is in the future or beyond the retention")
	}
	return nil
}

func formatImport(r query.ImportReport, a *query.Archive) string {
	var out strings.Builder
	if len(r.Taken) > 0 {
		table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "OBSERVABLE\tNEW\tFROM\tTO\tTAKEN FROM")
		for _, t := range r.Taken {
			fmt.Fprintf(table, "%s\t%d\t%s\t%s\t%s\n", t.Observable, t.Added, localTime(t.From), localTime(t.To), plaintext.Safe(t.Source))
		}
		_ = table.Flush()
		fmt.Fprintln(&out)
	}
	writeLeft(&out, r.Left)
	for _, skipped := range []struct {
		count int
		why   string
	}{
		{r.Present, "that history already covers"},
		{r.Future, "dated in the future; check the clock and --timezone"},
		{r.BeyondRetention, "beyond the retention, which has room only for newer ones; envd.toml can raise it"},
	} {
		if skipped.count > 0 {
			fmt.Fprintf(&out, "Left %s %s.\n", counted(skipped.count, "sample"), skipped.why)
		}
	}
	for _, note := range r.Notes {
		fmt.Fprintf(&out, "Note: %s\n", plaintext.Safe(note))
	}
	switch {
	case r.DryRun:
		fmt.Fprintf(&out, "Would import %s. Nothing was changed.\n", counted(r.Added, "sample"))
	case r.Added > 0:
		fmt.Fprintf(&out, "Imported %s. %s\n", counted(r.Added, "sample"), relearning(a))
	case r.Present > 0:
		fmt.Fprintln(&out, "Nothing is new, so nothing was changed.")
	}
	return out.String()
}

// writeLeft gives a line to each reason.
func writeLeft(w io.Writer, left []query.Left) {
	const shown = 8
	var reasons []string
	names := map[string][]string{}
	for _, l := range left {
		if names[l.Reason] == nil {
			reasons = append(reasons, l.Reason)
		}
		names[l.Reason] = append(names[l.Reason], l.Series)
	}
	for _, reason := range reasons {
		list := strings.Join(names[reason][:min(shown, len(names[reason]))], ", ")
		if more := len(names[reason]) - shown; more > 0 {
			list += fmt.Sprintf(" and %d more (--json lists all)", more)
		}
		fmt.Fprintln(w, plaintext.Safe("Left "+list+": "+reason+"."))
	}
}

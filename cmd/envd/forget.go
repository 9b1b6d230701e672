package main

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"homeostat/envd/query"
	"homeostat/internal/cli"
	"homeostat/internal/text/plaintext"
)

func forgetCommand(stateDir *string) *cobra.Command {
	var asJSON, list bool
	var undo int
	cmd := &cobra.Command{
		Use:   "forget --from TIME --to TIME [OBSERVABLE...]",
		Short: "Take an incident out of what was learned",
		Long: `Take a period out of what was learned about the named observables, or all, and keep it in history.
A period that is still to come, such as planned maintenance, will not be learned.`,
		Example: `  envd forget --from 'yesterday 14:00' --to 'yesterday 16:30' www_in cpu
  envd forget --from now --to +2h
  envd forget --list`,
	}
	archive, period := addArchiveFlags(cmd, stateDir), addRangeFlags(cmd)
	cmd.Flags().BoolVar(&list, "list", false, "list the periods that are not learned")
	cmd.Flags().IntVar(&undo, "undo", 0, "learn the period with this `number` in the list after all")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the report as JSON")
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		if err := checkForget(cmd.Flags().Changed, names); err != nil {
			return cli.BadInput(err)
		}
		return archive.use(cmd, func(a *query.Archive) (err error) {
			var report any
			var text strings.Builder
			switch {
			case list:
				report = map[string]any{"periods": numbered(a.Periods())}
				writePeriods(&text, a.Periods())
			case cmd.Flags().Changed("undo"):
				var undone query.Period
				undone, err = a.Unforget(cmd.Context(), undo)
				report = undone
				fmt.Fprintf(&text, "Learning %s after all.\n%s\n", describePeriod(undone), relearning(a))
			default:
				var done query.ForgetReport
				done, err = a.Forget(cmd.Context(), names, period.within())
				report = done
				writeForgotten(&text, done, a)
			}
			if err != nil {
				return err
			}
			return printReport(cmd, asJSON, report, text.String())
		})
	}
	return cmd
}

func checkForget(given func(flag string) bool, names []string) error {
	other := given("list") || given("undo")
	switch {
	case given("list") && given("undo"), other && (given("from") || given("to")):
		return errors.New("give a period, --list or --undo, but only one of them")
	case other && len(names) > 0:
		return errors.New("--list and --undo take no observables")
	case !other && (!given("from") || !given("to")):
		return errors.New("give both ends of the period, as in --from 2h --to now; --list shows what is forgotten")
	}
	return nil
}

func writeForgotten(w io.Writer, r query.ForgetReport, a *query.Archive) {
	switch {
	case !r.Changed:
		fmt.Fprintf(w, "Already forgotten: %s.\n", describePeriod(r.Period))
	case r.Samples == 0:
		fmt.Fprintf(w, "Not learning %s. History has no samples in that period so far.\n", describePeriod(r.Period))
	default:
		fmt.Fprintf(w, "Forgot %s: %s, which history keeps.\n%s\n", describePeriod(r.Period), counted(r.Samples, "sample"), relearning(a))
	}
}

func describePeriod(p query.Period) string {
	return fmt.Sprintf("%s from %s to %s", observablesOf(p), localTime(p.From), localTime(p.To))
}

func observablesOf(p query.Period) string {
	if len(p.Observables) == 0 {
		return "all observables"
	}
	return plaintext.Safe(strings.Join(p.Observables, ", "))
}

// numberedPeriod carries the number that --undo takes.
type numberedPeriod struct {
	Number int `json:"number"`
	query.Period
}

func numbered(periods []query.Period) []numberedPeriod {
	list := make([]numberedPeriod, len(periods))
	for i, p := range periods {
		list[i] = numberedPeriod{i + 1, p}
	}
	return list
}

func writePeriods(w io.Writer, periods []query.Period) {
	if len(periods) == 0 {
		fmt.Fprintln(w, "Nothing is forgotten.")
		return
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NO.\tFROM\tTO\tREASON\tOBSERVABLES")
	for _, p := range numbered(periods) {
		fmt.Fprintf(table, "%d\t%s\t%s\t%s\t%s\n", p.Number, localTime(p.From), localTime(p.To), plaintext.Safe(p.Reason), observablesOf(p.Period))
	}
	_ = table.Flush()
}

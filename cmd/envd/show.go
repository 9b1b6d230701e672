package main

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"homeostat/envd/config"
	"homeostat/envd/query"
	"homeostat/internal/cli"
	"homeostat/internal/exchange/evidence"
	"homeostat/internal/text/plaintext"
	"homeostat/internal/units"
)

// Without --all, this many of the latest incidents and serious episodes are listed, and slight episodes fill up to the lesser number.
const (
	shownIncidents = 10
	shownSerious   = 30
	shownSlight    = 10
)

func showCommand(stateDir *string) *cobra.Command {
	var asJSON, all, resolve bool
	cmd := &cobra.Command{
		Use:   "show [OBSERVABLE]",
		Short: "Say why an observable is odd and who was behind it, or list past incidents",
		Long: `Show an observable's value, what was expected, its recent peak, and the addresses or processes behind
its latest episode. With no observable, list the host's incidents, and the episodes of single observables.
The daemon need not be running.
With --from or --to, rank what was most unusual in that time, and list what changed. It ends now, and is a day long, by default.
OBSERVABLE may also be written as incoming.www, outgoing.smtp or procs, or be a class, or an ID from the list or an alert.`,
		Example: `  envd show
  envd show cpu
  envd show --from 'yesterday 22:00' --to 07:00
  envd show incoming.icmp --resolve`,
		Args: cli.Args(0, 1),
	}
	archive, span := addArchiveFlags(cmd, stateDir), addRangeFlags(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the report, or every incident and episode with its evidence, as JSON")
	cmd.Flags().BoolVar(&all, "all", false, "list every incident and episode that is kept, or all that a span has")
	cmd.Flags().BoolVar(&resolve, "resolve", false, "look up the names of addresses in DNS, which their owners may notice")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if within := span.within(); !within.From.IsZero() || !within.To.IsZero() {
			if len(args) > 0 {
				return cli.BadInput(errors.New("--from and --to look at the whole host; leave out the observable, or use `envd export` for its values"))
			}
			return showSpan(cmd, *stateDir, within, all, asJSON)
		}
		settings, err := config.Load(config.Flags{Path: archive.config})
		if err != nil && archive.config == "" { // A running daemon has its own, and evidence needs none.
			cli.Warnf(cmd, "warning: %v", err)
			settings, err = config.Default(), nil
		}
		dirs, dirsErr := readerDirs(*stateDir)
		if err := errors.Join(err, dirsErr); err != nil {
			return cli.BadInput(err)
		}
		status, err := readStatus(*stateDir)
		if err != nil {
			return err
		}
		o := query.ShowOptions{Options: query.Options{
			Dirs: dirs, Config: settings, Logf: func(format string, args ...any) { cli.Warnf(cmd, format, args...) },
		}}
		if resolve {
			o.Resolver = net.DefaultResolver
		}
		if !status.Fresh && (len(args) == 0 || !status.Time.IsZero()) {
			cli.Warnf(cmd, "%s", headline(status))
		}
		if len(args) == 1 {
			return showObservable(cmd, o, status, args[0], asJSON)
		}
		past, err := query.ReadPast(o.Options, status)
		if err != nil {
			return err
		}
		report := struct {
			Fresh bool `json:"fresh"`
			query.Past
		}{status.Fresh, past}
		return printReport(cmd, asJSON, report, formatIncidents(past.Incidents, all, status.Fresh)+formatEpisodes(past.Episodes, all, status.Fresh))
	}
	return cmd
}

func showObservable(cmd *cobra.Command, o query.ShowOptions, status query.Status, asked string, asJSON bool) error {
	states, err := query.Show(cmd.Context(), o, status, asked)
	if _, mistake := errors.AsType[query.InputError](err); mistake {
		return cli.BadInput(err)
	} else if err != nil {
		return err
	}
	var texts []string
	for _, s := range states {
		texts = append(texts, s.Text())
	}
	report := struct {
		*evidence.State
		Also []*evidence.State `json:"also,omitempty"`
	}{states[0], states[1:]}
	return printReport(cmd, asJSON, report, strings.Join(texts, "\n"+strings.Repeat("-", 72)+"\n\n"))
}

// formatIncidents lists the times at which the host was in trouble.
func formatIncidents(kept []evidence.Incident, all, fresh bool) string {
	if len(kept) == 0 {
		return ""
	}
	if !all {
		kept = kept[max(0, len(kept)-shownIncidents):]
	}
	rows := [][]string{{"INCIDENT", "START", "FOR", "SEVERITY", "WHAT"}}
	for _, i := range kept {
		rows = append(rows, []string{i.ID, localTime(i.Start), lasted(i.Duration(), i.End, fresh), string(i.Severity), i.Story()})
	}
	return aligned(rows) + "\n"
}

func lasted(length time.Duration, end time.Time, fresh bool) string {
	switch text := units.FormatDuration(length); {
	case !end.IsZero():
		return text
	case fresh:
		return text + " so far"
	default:
		return text + " or more"
	}
}

// aligned lays out text from the host in columns.
func aligned(rows [][]string) string {
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, cells := range rows {
		for n, cell := range cells {
			cells[n] = plaintext.Safe(cell)
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	_ = table.Flush() // A strings.Builder takes every write.
	return out.String()
}

func formatEpisodes(kept []evidence.Episode, all, fresh bool) string {
	if len(kept) == 0 {
		return "No episodes: nothing has gone to dev2 or past a limit.\n"
	}
	shown := kept
	if !all {
		shown = worthListing(kept)
	}
	rows := [][]string{{"START", "FOR", "CLASS", "PEAK", "EXPECTED", "BEHIND IT", "EPISODE"}}
	for _, e := range shown {
		expected := "-"
		if e.Peak.Expected != nil {
			expected = units.Format(*e.Peak.Expected, e.Unit)
		}
		rows = append(rows, []string{localTime(e.Start), lasted(e.Duration(), e.End, fresh), e.Class(), units.Format(e.Peak.Value, e.Unit), expected, cmp.Or(e.Culprit(), "-"), e.ID})
	}
	text := aligned(rows)
	if hidden := len(kept) - len(shown); hidden > 0 {
		text += fmt.Sprintf("(%d earlier or slighter; --all shows them)\n", hidden)
	}
	return text + "`envd show OBSERVABLE` or `envd show ID` gives the evidence.\n"
}

func worthListing(kept []evidence.Episode) (shown []evidence.Episode) {
	serious := 0
	for _, i := range kept {
		if i.Serious() {
			serious++
		}
	}
	room := map[bool]int{true: shownSerious, false: shownSlight - serious}
	for _, i := range slices.Backward(kept) {
		if room[i.Serious()]--; room[i.Serious()] >= 0 {
			shown = append(shown, i)
		}
	}
	slices.Reverse(shown)
	return shown
}

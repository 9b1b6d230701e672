package main

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"homeostat/envd"
	"homeostat/internal/cli"
	"homeostat/internal/evidence"
	"homeostat/internal/plaintext"
	"homeostat/internal/units"
)

// Without --all, this many of the latest serious incidents are listed, and slight ones fill up to the lesser number.
const (
	shownSerious = 30
	shownSlight  = 10
)

func showCommand(stateDir *string) *cobra.Command {
	var asJSON, all, resolve bool
	cmd := &cobra.Command{
		Use:   "show [OBSERVABLE]",
		Short: "Say why an observable is odd and who was behind it, or list past incidents",
		Long: `Show an observable's value, what was expected, its recent peak, and the addresses or processes behind
its latest incident. With no observable, list past incidents. The daemon need not be running.
OBSERVABLE may also be written as incoming.www, outgoing.smtp or procs, or be a class, or an ID from the list or an alert.`,
		Example: `  envd show
  envd show cpu
  envd show incoming.icmp --resolve`,
		Args: cli.Args(0, 1),
	}
	archive := addArchiveFlags(cmd, stateDir)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the report, or every incident with its evidence, as JSON")
	cmd.Flags().BoolVar(&all, "all", false, "list every incident that is kept")
	cmd.Flags().BoolVar(&resolve, "resolve", false, "look up the names of addresses in DNS, which their owners may notice")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		settings, err := envd.LoadSettings(archive.config, 0)
		if err != nil && archive.config == "" { // A running daemon has its own, and evidence needs none.
			cli.Warnf(cmd, "warning: %v", err)
			settings, err = envd.DefaultSettings()
		}
		dirs, dirsErr := readerDirs(*stateDir)
		if err := errors.Join(err, dirsErr); err != nil {
			return cli.BadInput(err)
		}
		status, err := readStatus(*stateDir)
		if err != nil {
			return err
		}
		o := envd.ShowOptions{ArchiveOptions: envd.ArchiveOptions{
			Dirs: dirs, Settings: settings, Logf: func(format string, args ...any) { cli.Warnf(cmd, format, args...) },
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
		kept, err := envd.Incidents(o.ArchiveOptions, status)
		if err != nil {
			return err
		}
		report := map[string]any{"fresh": status.Fresh, "incidents": append([]evidence.Incident{}, kept...)}
		return printReport(cmd, asJSON, report, formatIncidents(kept, all, status.Fresh))
	}
	return cmd
}

func showObservable(cmd *cobra.Command, o envd.ShowOptions, status envd.Status, asked string, asJSON bool) error {
	states, err := envd.Show(cmd.Context(), o, status, asked)
	if _, mistake := errors.AsType[envd.InputError](err); mistake {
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

func formatIncidents(kept []evidence.Incident, all, fresh bool) string {
	if len(kept) == 0 {
		return "No incidents: nothing has gone to dev2 or past a limit.\n"
	}
	shown := kept
	if !all {
		shown = worthListing(kept)
	}
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "START\tFOR\tCLASS\tPEAK\tEXPECTED\tBEHIND IT\tID")
	for _, i := range shown {
		length, expected := units.FormatDuration(i.Duration()), "-"
		if i.End.IsZero() && fresh {
			length += " so far"
		} else if i.End.IsZero() {
			length += " or more"
		}
		if i.Peak.Expected != nil {
			expected = units.Format(*i.Peak.Expected, i.Unit)
		}
		cells := []string{localTime(i.Start), length, i.Class(), units.Format(i.Peak.Value, i.Unit), expected, cmp.Or(i.Culprit(), "-"), i.ID}
		for n, cell := range cells {
			cells[n] = plaintext.Safe(cell)
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	_ = table.Flush() // A strings.Builder takes every write.
	if hidden := len(kept) - len(shown); hidden > 0 {
		fmt.Fprintf(&out, "(%d earlier or slighter; --all shows them)\n", hidden)
	}
	return out.String() + "`envd show OBSERVABLE` or `envd show ID` gives the evidence.\n"
}

func worthListing(kept []evidence.Incident) (shown []evidence.Incident) {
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

package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"homeostat/envd/query"
	"homeostat/internal/cli"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/state/statedir"
	"homeostat/internal/text/moment"
	"homeostat/internal/text/plaintext"
	"homeostat/internal/units"
	"homeostat/learn"
)

func statusCommand(stateDir *string) *cobra.Command {
	var asJSON, all, byService bool
	var at moment.Flag
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show now against normal, strangest first",
		Long: "Show now against normal, strangest first. With the daemon down or stuck, show its last sample, and exit 1.\n" +
			"For one observable in full, use `envd show`.",
		Example: `  envd status
  envd status --services
  envd status --at 03:12
  envd status --json | jq '.observables[] | select(.level == "anomalous")'`,
		Args: cli.Args(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			status, err := readStatusAt(cmd.Context(), *stateDir, at.Time)
			if err != nil {
				return err
			}
			stale := !status.Fresh && status.Past == nil
			if asJSON && stale {
				cli.Warnf(cmd, "%s", headline(status))
			}
			colour := cli.Colour(cmd.OutOrStdout())
			text := formatStatus(status, all, colour)
			if byService {
				text = formatServices(status, colour)
			}
			err = printReport(cmd, asJSON, status, text)
			if err == nil && stale {
				return cli.Exit(cli.ExitFailure, nil)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print every observable as JSON")
	cmd.Flags().BoolVar(&all, "all", false, "also show observables that are idle at zero, and those of services and scrapes")
	cmd.Flags().BoolVar(&byService, "services", false, "show a line for every service")
	cmd.Flags().Var(&at, "at", "show the host as it was then, such as "+pastExamples)
	cmd.MarkFlagsMutuallyExclusive("services", "all")
	return cmd
}

func readStatus(stateDir string) (query.Status, error) {
	dirs, err := readerDirs(stateDir)
	if err != nil {
		return query.Status{}, cli.BadInput(err)
	}
	return query.ReadStatus(dirs, time.Now())
}

// readStatusAt takes a zero time for now.
func readStatusAt(ctx context.Context, stateDir string, at time.Time) (query.Status, error) {
	dirs, err := readerDirs(stateDir)
	if at.IsZero() || err != nil {
		return readStatus(stateDir)
	}
	status, err := query.StatusAt(ctx, dirs, at, time.Now())
	return status, markMistake(err)
}

func readerDirs(stateDir string) (statedir.Dirs, error) {
	if dirs, err := statedir.Resolve(stateDir); err == nil {
		return dirs, nil
	}
	// Without a home folder there is still the system's feed.
	feeds, err := statedir.Feeds(stateDir)
	if err != nil {
		return statedir.Dirs{}, err
	}
	return statedir.Dirs{Run: feeds[0], Daemon: filepath.Join(feeds[0], "none"), Fallback: feeds[0]}, nil
}

func formatStatus(s query.Status, all, colour bool) string {
	var out strings.Builder
	fmt.Fprintln(&out, headline(s))
	if s.Time.IsZero() {
		return out.String()
	}
	if s.Past == nil {
		fmt.Fprintln(&out, progress(s))
	}
	fmt.Fprint(&out, hostLine(s))
	writeNotices(&out, s.Notices, true)
	if s.Limited && slices.ContainsFunc(s.Notices, func(n feed.Diagnostic) bool { return n.Failing }) {
		fmt.Fprintln(&out, "`sudo envd status` says why.")
	}
	shown := s.Observables
	if !all {
		shown = slices.DeleteFunc(slices.Clone(shown), func(o feed.Observable) bool { return idle(o) || o.Kind.Workload() })
	}
	fmt.Fprintln(&out)
	writeTable(&out, shown, s, colour)
	if hidden := count(s.Observables, func(o feed.Observable) bool { return idle(o) && !o.Kind.Workload() }); hidden > 0 && !all {
		fmt.Fprintf(&out, "(%d more idle at zero; --all shows them)\n", hidden)
	}
	if !all {
		writeWorkloads(&out, s, colour)
	}
	if i := slices.IndexFunc(s.Observables, func(o feed.Observable) bool { return paint(o) == red && (!o.Kind.Workload() || inTrouble(o)) }); i >= 0 {
		subject := s.Observables[i].Name
		if s.Past != nil {
			subject = s.Observables[i].Incident
		}
		if subject != "" && subject != s.Host.Incident {
			fmt.Fprintf(&out, "`envd show %s` says what is behind it.\n", plaintext.Safe(subject))
		}
	}
	writeNotices(&out, s.Notices, false)
	return out.String()
}

// headline says whether the daemon is running.
func headline(s query.Status) string {
	age := formatSeconds(float64(int64(s.AgeSeconds)))
	switch {
	case s.Past != nil:
		return pastHeadline(s, age)
	case s.Time.IsZero():
		return "The daemon is not running, and no sample was found. Start it with `envd run`, or name its folder with --state-dir."
	case s.Fresh:
		return fmt.Sprintf("Running: sampled %s ago, every %s.", age, formatSeconds(s.IntervalSeconds))
	case s.Stopped:
		return fmt.Sprintf("The daemon is not running: it was stopped. Its last sample, now stale, was %s ago.", age)
	}
	return fmt.Sprintf("The daemon is not running, or is stuck. Its last sample, now stale, was %s ago.", age)
}

func pastHeadline(s query.Status, age string) string {
	text := fmt.Sprintf("As it was at %s, %s ago.", s.Time.Local().Format("Mon 2006-01-02 15:04:05 MST"), age)
	if s.Past.Missed {
		text = fmt.Sprintf("No sample is stored for %s; this is the one before.\n%s", localTime(s.Past.Asked), text)
	}
	if !s.Past.Judged {
		text += "\nOnly values were kept for that time: it has no bands and no verdict."
	}
	return text
}

// hostLine gives the verdict on the whole host, and the likely cause of any trouble.
func hostLine(s query.Status) (line string) {
	switch h := s.Host; {
	case h.Level == feed.Anomalous:
		line = "THE HOST IS ANOMALOUS: " + cmp.Or(h.Summary, strings.Join(h.Causes, ", ")) + ".\n"
	case !h.Until.IsZero():
		line = fmt.Sprintf("The host was anomalous, and that is held for %s more: %s.\n", units.FormatDuration(h.Until.Sub(s.Time).Round(time.Second)), cmp.Or(h.Summary, strings.Join(h.Causes, ", ")))
	case h.Level == feed.Normal && h.Incident == "":
		line = "The host as a whole is normal.\n"
	}
	if s.Host.Incident != "" {
		line += "An incident is open: `envd show " + s.Host.Incident + "`\n"
	}
	return plaintext.SafeLines(line)
}

// progress says how far learning has come, by the observable that has learned most.
func progress(s query.Status) string {
	var samples int64
	var seconds float64
	for _, o := range s.Observables {
		samples, seconds = max(samples, o.Samples), max(seconds, o.LearnedSeconds)
	}
	const day, week = 24 * 3600, 7 * 24 * 3600
	switch learned := "Learned from " + formatSeconds(seconds) + " of history"; {
	case samples < learn.WarmUp:
		return fmt.Sprintf("Learning: %d of the %d samples needed to judge, about %s to go.",
			samples, learn.WarmUp, formatSeconds(float64(learn.WarmUp-samples)*s.IntervalSeconds))
	case seconds < day:
		return learned + "; the daily rhythm needs a day."
	case seconds < week:
		return learned + "; the weekly rhythm needs a week."
	default:
		return learned + "."
	}
}

func writeNotices(out io.Writer, notices []feed.Diagnostic, failing bool) {
	label, gap := "Note", "\n"
	if failing {
		label = "FAILING"
	}
	for _, n := range notices {
		if n.Failing == failing {
			fmt.Fprintf(out, "%s%s %s: %s\n", gap, label, plaintext.Safe(n.Source), plaintext.Safe(n.Text))
			gap = ""
		}
	}
}

// idle is true for an observable that is zero, as it should be, and has nothing to say.
func idle(o feed.Observable) bool {
	if o.Dormant() {
		return true
	}
	calm := len(o.Classes) == 1 && (o.Level == feed.Normal || o.Level == feed.Learning)
	return calm && o.Value != nil && *o.Value == 0 && (o.Expected == nil || *o.Expected == 0)
}

func formatSeconds(seconds float64) string {
	return units.FormatDuration(time.Duration(seconds * float64(time.Second)))
}

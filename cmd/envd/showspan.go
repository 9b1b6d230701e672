package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"homeostat/envd/lookback"
	"homeostat/envd/query"
	"homeostat/internal/cli"
	"homeostat/internal/units"
)

// shownUnusual is how many observables are listed without --all.
const shownUnusual = 8

func showSpan(cmd *cobra.Command, stateDir string, within query.Range, all, asJSON bool) error {
	dirs, err := readerDirs(stateDir)
	if err != nil {
		return cli.BadInput(err)
	}
	span, err := query.Review(cmd.Context(), dirs, within, time.Now())
	if err != nil {
		return markMistake(err)
	}
	return printReport(cmd, asJSON, span, formatSpan(span, all))
}

func formatSpan(s lookback.Span, all bool) string {
	layout := "15:04"
	if s.To.Sub(s.From) > 24*time.Hour {
		layout = "Jan 02 15:04"
	}
	clock := func(t time.Time) string { return t.Local().Format(layout) }
	var out strings.Builder
	fmt.Fprintf(&out, "From %s to %s: ", localTime(s.From), localTime(s.To))
	switch {
	case s.Judged == 0:
		out.WriteString("no verdicts were kept.\nIf history was imported for that time, `envd status --at` has its values.\n")
	case len(s.Incidents) == 0:
		fmt.Fprintf(&out, "%s, no incident.\n", counted(s.Judged, "sample"))
	default:
		fmt.Fprintf(&out, "%s, %s.\n", counted(s.Judged, "sample"), counted(len(s.Incidents), "incident"))
	}
	if len(s.Incidents) > 0 {
		rows := [][]string{{"START", "FOR", "INCIDENT"}}
		for _, i := range s.Incidents {
			rows = append(rows, []string{clock(i.Start), lasted(i.Duration(), i.End, false), i.Story()}, []string{"", "", "`envd show " + i.ID + "`"})
		}
		out.WriteString("\n" + aligned(rows))
	}
	if len(s.Unusual) > 0 {
		out.WriteString("\n" + formatUnusual(s.Unusual, all, clock))
	}
	if len(s.Changes) > 0 {
		out.WriteString("\n" + formatChanges(s.Changes, all, clock))
	} else if s.Judged > 0 {
		out.WriteString("\nNo restart, repair, reboot or new listener was seen.\n")
	}
	if len(s.Unusual) > 0 {
		// The next whole second is one by which that sample had been taken.
		peak := s.Unusual[0].Peak.Time.Add(time.Second - time.Millisecond)
		fmt.Fprintf(&out, "\n`envd top --at '%s'` shows the host at the first row's peak.\n", localTime(peak))
	}
	return out.String()
}

func formatUnusual(unusual []lookback.Unusual, all bool, clock func(time.Time) string) (text string) {
	if hidden := len(unusual) - shownUnusual; hidden > 0 && !all {
		unusual, text = unusual[:shownUnusual], fmt.Sprintf("(%d more were less unusual; --all shows them)\n", hidden)
	}
	rows := [][]string{{"MOST UNUSUAL", "STATE", "FROM", "FOR", "PEAK", "EXPECTED"}}
	for _, u := range unusual {
		expected := "-"
		if u.Peak.Expected != nil {
			expected = units.Format(*u.Peak.Expected, u.Unit)
		}
		rows = append(rows, []string{u.Name, u.Direction + " " + u.Level, clock(u.First), formatSeconds(u.Seconds), units.Format(u.Peak.Value, u.Unit), expected})
	}
	return aligned(rows) + text
}

// formatChanges gives one line to a change that came again and again, unless all are wanted.
func formatChanges(changes []lookback.Change, all bool, clock func(time.Time) string) string {
	const mostRepeats = 3
	times := map[string][]time.Time{}
	for _, c := range changes {
		times[c.Text] = append(times[c.Text], c.Time)
	}
	rows := [][]string{{"AT", "WHAT CHANGED"}}
	for _, c := range changes {
		switch same := times[c.Text]; {
		case all || len(same) <= mostRepeats:
			rows = append(rows, []string{clock(c.Time), c.Text})
		case c.Time.Equal(same[0]):
			rows = append(rows, []string{clock(c.Time), fmt.Sprintf("%s; %d times, until %s", c.Text, len(same), clock(slices.MaxFunc(same, time.Time.Compare)))})
		}
	}
	return aligned(rows)
}

package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"homeostat/envd/query"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/text/plaintext"
	"homeostat/internal/units"
)

const (
	red    = "\x1b[1;31m"
	yellow = "\x1b[33m"
	reset  = "\x1b[0m"
)

func writeTable(out io.Writer, observables []feed.Observable, s query.Status, colour bool) {
	rows := []row{{text: "OBSERVABLE\tNOW\tEXPECTED\tSTATE"}}
	if s.Past != nil {
		rows[0].text = "OBSERVABLE\tTHEN\tEXPECTED\tSTATE"
	}
	for _, o := range observables {
		now, expected := "-", "-"
		if o.Value != nil {
			now = units.Format(*o.Value, o.Unit)
		}
		if o.Expected != nil && o.Stddev != nil {
			expected = units.Format(*o.Expected, o.Unit) + " ± " + units.Format(*o.Stddev, o.Unit)
		}
		rows = append(rows, rowOf(paint(o), o.Name, now, expected, state(o, s.Time)))
	}
	writeRows(out, rows, colour)
}

// row is a line of a table, with tabs between its cells, and its colour.
type row struct{ text, paint string }

func rowOf(paint string, cells ...string) row {
	for i := range cells {
		cells[i] = plaintext.Safe(cells[i])
	}
	return row{strings.Join(cells, "\t"), paint}
}

func writeRows(out io.Writer, rows []row, colour bool) {
	var aligned strings.Builder
	table := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, r := range rows {
		fmt.Fprintln(table, r.text)
	}
	_ = table.Flush() // A strings.Builder takes every write.
	// Colour is added afterwards, since tabwriter would count its codes as width.
	for i, line := range slices.Collect(strings.Lines(aligned.String())) {
		if colour && rows[i].paint != "" {
			line = rows[i].paint + strings.TrimSuffix(line, "\n") + reset + "\n"
		}
		fmt.Fprint(out, line)
	}
}

// state words the level, any limit or mark, the gravest class that is only held, and the reason.
func state(o feed.Observable, sampled time.Time) string {
	parts := []string{feed.LevelText(o.Direction, o.Level)}
	if direction, _ := find(o, feed.Limit); direction != "" {
		parts = slices.Insert(parts, 0, direction+" limit")
	}
	for _, suffix := range slices.Backward(feed.Suffixes[:]) {
		kind := suffix.Name
		direction, until := find(o, kind)
		if direction == "" || !suffix.Held {
			continue
		}
		if kind != o.Level {
			parts = append(parts, fmt.Sprintf("%s %s held %s", direction, kind, units.FormatDuration(until.Sub(sampled).Round(time.Second))))
		}
		break
	}
	if o.Reason != "" {
		return strings.Join(parts, ", ") + ": " + o.Reason
	}
	return strings.Join(parts, ", ")
}

// find returns the direction and expiry of the observable's class of one kind, if it is set.
func find(o feed.Observable, kind string) (direction string, until time.Time) {
	for _, class := range o.Classes {
		if name, ok := feed.ParseClass(class.Name); ok && name.Kind == kind {
			return name.Direction, class.Until
		}
	}
	return "", time.Time{}
}

func paint(o feed.Observable) string {
	if limit, _ := find(o, feed.Limit); limit != "" || o.TimeLeft != nil || o.Level == feed.Anomalous {
		return red
	}
	if raised, _ := find(o, feed.Dev2); raised != "" || o.Level == feed.Unknown {
		return yellow
	}
	return ""
}

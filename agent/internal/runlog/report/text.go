package report

import (
	"fmt"
	"io"
	"strings"

	"homeostat/internal/text/plaintext"
)

// Printer writes a run as text while it happens. Unless asked for more, it is silent about a run that
// goes well, so that cron mails only trouble, alerts and what commands print.
type Printer struct {
	Out io.Writer
	// Verbose adds each rule's outcome, and the diffs of repairs.
	Verbose bool
}

// Step prints what one step has to show. inform adds the repairs that were made.
func (p Printer) Step(of *Rule, step Step, dry, inform bool) {
	if step.Message != "" {
		p.lines("", step.Message)
	}
	if step.Wrong != "" {
		p.line("wrong", of, step.Object+": "+step.Wrong)
	}
	switch {
	case len(step.Changes) == 0:
	case dry:
		p.line("would repair", of, step.What())
		p.lines("    ", step.Diff)
	case step.Applied && (inform || p.Verbose):
		p.line("repaired", of, step.What())
		for _, kept := range step.Backups {
			if p.Verbose || kept.Reason.Permanent() {
				p.lines("    ", plaintext.Safe("kept as "+kept.At))
			}
		}
		if p.Verbose {
			p.lines("    ", step.Diff)
		}
	}
	if step.Unknown != "" {
		p.line("unknown", of, step.Object+": "+step.Unknown)
	}
	p.lines("", step.Output)
	if step.Error != "" {
		p.line("failed", of, step.Error)
	}
}

// Rule prints the outcome of a rule whose steps have not told it. inform adds why one was skipped.
func (p Printer) Rule(ended *Rule, inform bool) {
	switch {
	case ended.Outcome == Kept && p.Verbose:
		p.line("kept", ended, ended.Subject)
	case ended.Outcome == Skipped && (inform || p.Verbose):
		p.line("skipped", ended, ended.Subject+": "+ended.Reason)
	}
}

// Note prints what only someone who is trying a policy out needs to know.
func (p Printer) Note(of *Rule, text string, dry bool) {
	if p.Verbose || dry {
		p.line("note", of, text)
	}
}

func (p Printer) line(label string, of *Rule, text string) {
	_, _ = fmt.Fprintf(p.Out, "%s: %s\n", label, plaintext.Safe(fmt.Sprintf("%s (%s:%d)", text, of.File, of.Line)))
}

func (p Printer) lines(indent, text string) {
	for line := range strings.Lines(text) {
		_, _ = fmt.Fprintln(p.Out, indent+plaintext.SafeLines(strings.TrimSuffix(line, "\n")))
	}
}

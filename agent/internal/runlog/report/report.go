// Package report says what a run did, as data and as text.
package report

import (
	"fmt"
	"io"
	"strings"
	"time"

	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/state/backup"
	"homeostat/internal/text/plaintext"
)

// Outcome is how a rule ended.
type Outcome string

// In a dry run, Repaired means that the rule would have made changes.
const (
	Kept     Outcome = "kept"
	Repaired Outcome = "repaired"
	Skipped  Outcome = "skipped"
	Failed   Outcome = "failed"
)

// MaxSteps is how many steps a Rule keeps, so that repairing a large tree takes constant memory.
const MaxSteps = 1000

// Run is one run of a policy.
type Run struct {
	Policy  string    `json:"policy"`
	Started time.Time `json:"started"`
	Seconds float64   `json:"seconds"`
	Dry     bool      `json:"dry_run"`
	// Order is the one in which the rules were taken, and Seed repeats its random choices.
	Order string `json:"order,omitempty"`
	Seed  uint64 `json:"seed"`
	// Paused is true if a pause made this run dry. It need not have a reason.
	Paused      bool     `json:"paused"`
	PauseReason string   `json:"pause_reason,omitempty"`
	Counts      Counts   `json:"counts"`
	Warnings    []string `json:"warnings,omitempty"`
	// Rules are in the order in which they ended, those of update.conf and of methods among them.
	Rules []Rule `json:"rules"`
}

// Add records a rule that has ended.
func (r *Run) Add(ended Rule) {
	r.Rules = append(r.Rules, ended)
	switch ended.Outcome {
	case Kept:
		r.Counts.Kept++
	case Repaired:
		r.Counts.Repaired++
	case Skipped:
		r.Counts.Skipped++
	case Failed:
		r.Counts.Failed++
	}
}

// Counts is how many rules ended each way.
type Counts struct {
	Kept     int `json:"kept"`
	Repaired int `json:"repaired"`
	Skipped  int `json:"skipped"`
	Failed   int `json:"failed"`
}

// Summary is the run in one line.
func (r *Run) Summary() string {
	repaired := "repaired"
	if r.Dry {
		repaired = "to repair"
	}
	c := r.Counts
	return fmt.Sprintf("%d kept, %d %s, %d skipped, %d failed", c.Kept, c.Repaired, repaired, c.Skipped, c.Failed)
}

// Rule is what became of one rule.
type Rule struct {
	rule.Place
	Section string  `json:"section"`
	Subject string  `json:"subject"`
	Outcome Outcome `json:"outcome"`
	// Reason says why it was skipped or failed.
	Reason string `json:"reason,omitempty"`
	// Share is the part of its files that a rule with spread= looked at, unless that was all of them.
	Share float64 `json:"share,omitempty"`
	// Anomalies are the daemon's classes that were set, of those that its guard depends on.
	Anomalies []string `json:"anomalies,omitempty"`
	// Incidents are the IDs of the daemon's incidents that those classes belong to.
	Incidents []string `json:"incidents,omitempty"`
	Steps     []Step   `json:"steps,omitempty"`
	// Omitted counts the steps beyond MaxSteps.
	Omitted int `json:"omitted_steps,omitempty"`
	// Name is the same for the rule in every run. It is empty if the rule was not reached, or not compiled.
	Name string `json:"-"`
	// Surveyed is true if the rule looked at all its objects.
	Surveyed bool `json:"-"`
	// RoundBegan is zero, unless this piece of a rule with spread= ends a round in which it saw all its files.
	RoundBegan time.Time `json:"-"`
}

// Add records a step.
func (r *Rule) Add(step Step) {
	if len(r.Steps) < MaxSteps {
		r.Steps = append(r.Steps, step)
	} else {
		r.Omitted++
	}
}

// Step is what a rule found or did about one object.
type Step struct {
	// Time is when it was found, just before any change.
	Time    time.Time `json:"-"`
	Object  string    `json:"object,omitempty"`
	Changes []string  `json:"changes,omitempty"`
	// Applied is true if all the changes were made.
	Applied bool   `json:"applied"`
	Diff    string `json:"diff,omitempty"`
	// Running is true for a command that was left in the background.
	Running bool `json:"running,omitempty"`
	// Private marks a Diff of content that others cannot read.
	Private bool `json:"private,omitempty"`
	// Backups say where the old objects went.
	Backups []backup.Item `json:"backups,omitempty"`
	// Edits are for the run's record.
	Edits []backup.Edit `json:"-"`
	// Wrong is what is amiss and was left so.
	Wrong   string `json:"problem,omitempty"`
	Message string `json:"message,omitempty"`
	// QuotesHost is true if Wrong or Error holds a value that the rule has from a file or a command.
	QuotesHost bool `json:"-"`
	// Unknown is what a dry run could not find out.
	Unknown string `json:"unknown,omitempty"`
	// Output is what a command printed.
	Output string `json:"output,omitempty"`
	Error  string `json:"error,omitempty"`
}

// What names the object and its changes.
func (s Step) What() string {
	changes := strings.Join(s.Changes, ", ")
	if changes == "run "+s.Object {
		return changes
	}
	return s.Object + ": " + changes
}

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
	case step.Running && (inform || p.Verbose):
		p.line("started", of, step.What())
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

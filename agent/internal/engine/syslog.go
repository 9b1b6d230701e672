package engine

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/runlog"
	"homeostat/agent/internal/runlog/report"
)

// log obeys syslog=true. Other users read the system's log, so a line has only what may leave the host.
func (t *ruleRun) log(ctx context.Context, step report.Step) {
	if !t.options.syslog || t.run.Dry {
		return
	}
	var line plan.Log
	switch {
	case step.Error != "":
		line = plan.Log{Priority: "err", Text: "failed: " + runlog.LogText(&t.record, step)}
	case step.Applied:
		line = plan.Log{Priority: "notice", Text: "repaired: " + runlog.LogText(&t.record, step)}
	case step.Wrong != "":
		line = plan.Log{Priority: "warning", Text: "wrong: " + runlog.LogText(&t.record, step)}
	case step.Message == "":
		return
	case t.rule.Section.Is(rule.Messages) && !t.rule.IsCall:
		line = plan.Log{Priority: "notice", Text: withoutHostText(t.rule.Subject)}
	case t.rule.Section.PublicMessages:
		line = plan.Log{Priority: "notice", Text: step.Message}
	default:
		line = plan.Log{Priority: "notice", Text: fmt.Sprintf("the rule at %s:%d printed a message", t.rule.Place.File, t.rule.Place.Line)}
	}
	line.Facility = t.run.settings.facility
	if err := t.run.Applier.Apply(ctx, []plan.Change{line}).Err; err != nil {
		t.run.Warn(err.Error())
	}
}

// withoutHostText puts "..." for each value from the host, unless that is a number.
func withoutHostText(v rule.Value) string {
	text := v.Text
	for _, span := range slices.Backward(v.Data) {
		if !isNumber(text[span.Start:span.End]) {
			text = text[:span.Start] + "..." + text[span.End:]
		}
	}
	return text
}

func isNumber(text string) bool { return strings.Trim(text, "0123456789.-") == "" }

// quotesHost is true if what a step says is wrong holds a value that the rule has from a file or a command.
// A value in the name of the object, or in the rule's path, does not count.
func (t *ruleRun) quotesHost(step report.Step) bool {
	if step.Wrong+step.Error == "" {
		return false
	}
	said, names := step.Wrong+"\n"+step.Error, step.Object+"\n"+t.rule.Subject.Text
	if t.rule.Section.Is(rule.Commands) { // Its object is the command, whose arguments are always left out.
		said, names = strings.ReplaceAll(said, step.Object, ""), ""
	}
	for v := range t.rule.Values() {
		for _, span := range v.Data {
			// A message may quote only one field of a value.
			for word := range strings.FieldsSeq(v.Text[span.Start:span.End]) {
				escaped := strings.Trim(strconv.Quote(word), `"`)
				if len(word) > 2 && !isNumber(word) && !strings.Contains(names, word) && (strings.Contains(said, word) || strings.Contains(said, escaped)) {
					return true
				}
			}
		}
	}
	return false
}

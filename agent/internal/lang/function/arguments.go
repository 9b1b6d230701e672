package function

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/rule"
)

// Arguments returns a call's arguments, exactly one for each parameter in usage, or records that there
// are too few or too many. usage is like "file,[lines]": a parameter in brackets may be left out, and is
// then empty. A last one that ends in "..." takes all further arguments, with their commas.
func Arguments(r *rule.Reader, usage string) ([]rule.Value, bool) {
	given, most := slices.Clone(r.Rule.Arguments), strings.Count(usage, ",")+1
	if len(given) > most && strings.Contains(usage, "...") {
		warnOfLostSpaces(r, given[most-1:])
		given = append(given[:most-1], join(given[most-1:], ","))
	}
	for i := range given {
		given[i] = unescapeCommas(given[i])
	}
	if len(given) > most || len(given) < most-strings.Count(usage, "[") {
		name, amount := r.Rule.Subject.Text, "few"
		remedy := fmt.Sprintf("write %s(%s)", name, strings.ReplaceAll(usage, "...", ""))
		if len(given) > most {
			amount, remedy = "many", remedy+", with quotes around an argument that holds a comma"
		}
		r.Fail(rule.Value{Place: r.Rule.Place}, fmt.Sprintf("%s has too %s arguments", name, amount), remedy)
		return nil, false
	}
	return slices.Concat(given, slices.Repeat([]rule.Value{{Place: r.Rule.Place}}, most-len(given))), true
}

// warnOfLostSpaces is for "a, b", which the parser has cut and trimmed, and which becomes "a,b".
func warnOfLostSpaces(r *rule.Reader, pieces []rule.Value) {
	for i, next := range pieces[1:] {
		if at := pieces[i].Place; next.Place.Column > at.Column+utf8.RuneCountInString(pieces[i].Text)+1 {
			r.Warn(next.Place, "spaces around a comma are dropped from this argument", "put quotes around all of it")
			return
		}
	}
}

// unescapeCommas reads \, as a comma, except in data.
func unescapeCommas(v rule.Value) rule.Value {
	if !strings.Contains(v.Text, `\,`) {
		return v
	}
	var pieces []rule.Value
	at := 0
	for _, span := range append(slices.Clone(v.Data), command.Span{Start: len(v.Text), End: len(v.Text)}) {
		pieces = append(pieces, rule.Value{Text: strings.ReplaceAll(v.Text[at:span.Start], `\,`, ",")}, data(v.Text[span.Start:span.End]))
		at = span.End
	}
	whole := join(pieces, "")
	v.Text, v.Data = whole.Text, whole.Data
	return v
}

func join(values []rule.Value, separator string) rule.Value {
	all := rule.Value{Place: values[0].Place}
	for i, v := range values {
		if i > 0 {
			all.Text += separator
		}
		for _, span := range v.Data {
			all.Data = append(all.Data, command.Span{Start: len(all.Text) + span.Start, End: len(all.Text) + span.End})
		}
		all.Text += v.Text
		all.Gaps = append(all.Gaps, v.Gaps...)
		all.Pending = all.Pending || v.Pending
	}
	return all
}

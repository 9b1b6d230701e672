package policy

import (
	"fmt"

	"homeostat/agent/internal/lang/parse"
	"homeostat/agent/internal/rule"
)

// each calls visit once for each combination of the lists in texts. Meanwhile such a list stands for
// one member wherever it is used, so that a source and its destination go in step.
func (x *expander) each(texts []parse.Text, visit func()) {
	left := maxCombinations
	if x.combine(texts, &left, visit); left < 0 {
		x.fail(x.file.place(texts[0].Pos), fmt.Sprintf("the lists here give more than the limit of %d combinations", maxCombinations),
			"shorten the lists, or write several rules")
	}
}

func (x *expander) combine(texts []parse.Text, left *int, visit func()) {
	x.unbound.name = ""
	for _, t := range texts {
		if t.Parts != nil {
			x.text(t)
		}
	}
	list := x.unbound
	if list.name == "" {
		if *left--; *left >= 0 {
			visit()
		}
		return
	}
	if list.doubtful {
		x.warn(x.file.place(texts[0].Pos), list.name+" holds colons, so it is cut into a list here", `write \: in its value for a colon that is text`)
	}
	if x.bound == nil {
		x.bound = map[string]text{}
	}
	for i := 0; i < len(list.members) && *left >= 0; i++ {
		x.bound[list.name] = list.members[i]
		x.combine(texts, left, visit)
	}
	delete(x.bound, list.name)
}

// members returns t once for each combination of the lists in it.
func (x *expander) members(t parse.Text) []rule.Value {
	var values []rule.Value
	x.each([]parse.Text{t}, func() { values = append(values, x.value(t)) })
	return values
}

package rule

import (
	"regexp"
	"slices"
	"strings"
)

// The kinds of culprit.
const (
	CulpritAddress = "address"
	CulpritUnit    = "unit"
	CulpritPIDs    = "pids"
)

// CulpritVariable is a name such as culprit_unit_cpu, in lower case.
type CulpritVariable string

var culpritVariable = regexp.MustCompile(`(?i)(?:^|\$[({])(culprit_(?:address|unit|pids)_\w+)(?:$|[)}])`)

// ParseCulprit reports whether a variable's name, in any letter case, is that of a culprit.
func ParseCulprit(name string) (CulpritVariable, bool) {
	match := culpritVariable.FindStringSubmatch(name)
	return CulpritVariable(strings.ToLower(name)), match != nil && match[1] == name
}

// Kind is CulpritAddress, CulpritUnit or CulpritPIDs.
func (v CulpritVariable) Kind() string { return strings.SplitN(string(v), "_", 3)[1] }

// Observable may be "host".
func (v CulpritVariable) Observable() string { return strings.SplitN(string(v), "_", 3)[2] }

// Culprits returns those of a value's variables that are culprits. They are undefined until the engine has found and
// admitted them for the rule, and pending while checking.
func (v Value) Culprits() (found []CulpritVariable) {
	var texts []string
	if v.Pending {
		texts = append(texts, " "+v.Text+" ")
	}
	for _, gap := range v.Gaps {
		texts = append(texts, gap.Name) // It may be shell code, with the variable inside.
	}
	for _, text := range texts {
		for _, match := range culpritVariable.FindAllStringSubmatch(text, -1) {
			found = append(found, CulpritVariable(strings.ToLower(match[1])))
		}
	}
	return found
}

// IsProcesses reports whether the value is the variable for a culprit's processes, and nothing else.
func (v Value) IsProcesses() bool {
	named := v.Culprits()
	return len(named) == 1 && named[0].Kind() == CulpritPIDs && len(v.Text) == len(named[0])+len("$()")
}

// Culprits returns those of all the rule's values, sorted.
func (r Rule) Culprits() (found []CulpritVariable) {
	for v := range r.Values() {
		found = append(found, v.Culprits()...)
	}
	slices.Sort(found)
	return slices.Compact(found)
}

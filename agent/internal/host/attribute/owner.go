package attribute

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
)

// readNames returns nothing for "*", which allows anyone.
func readNames(r *rule.Reader, option string) []string {
	v, ok := r.Value(option)
	if !ok {
		return nil
	}
	names := strings.FieldsFunc(v.Text, func(c rune) bool { return c == ',' || c == ':' })
	if len(names) == 0 {
		r.Fail(v, option+"= names nobody", "give a name or a number, or * for any")
	}
	if strings.HasPrefix(v.Text, "+") {
		r.Refuse(v, "netgroups are not carried out in "+option+"=", "list the names, with commas between them")
	}
	if slices.Contains(names, "*") {
		return nil
	}
	return names
}

// lookUp passes over unknown names, as long as one is known: a list serves hosts that differ.
func lookUp(names []string, what string, find func(string) (int, bool)) ([]int, error) {
	var ids []int
	for _, name := range names {
		if id, err := strconv.ParseUint(name, 10, 32); err == nil && id < math.MaxUint32 {
			ids = append(ids, int(id))
		} else if id, ok := find(name); ok {
			ids = append(ids, id)
		}
	}
	if len(ids) == 0 && len(names) > 0 {
		return nil, plan.AbsentError(fmt.Sprintf("this host has no %s %q; add the %[1]s, or give the number", what, strings.Join(names, ",")))
	}
	return ids, nil
}

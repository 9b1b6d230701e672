package attribute

import (
	"fmt"
	"math"
	"os/user"
	"slices"
	"strconv"
	"strings"

	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
)

func userID(name string) (int, bool) {
	if name == "root" { // Most rules name it, and the look-up costs more than the rest of the rule.
		return 0, true
	}
	if u, err := user.Lookup(name); err == nil {
		return number(u.Uid)
	}
	_, id := getent("passwd", name)
	return number(id)
}

func groupID(name string) (int, bool) {
	if g, err := user.LookupGroup(name); err == nil {
		return number(g.Gid)
	}
	_, id := getent("group", name)
	return number(id)
}

// UserName returns the name for a user's number, or "" if there is none.
func UserName(id string) string {
	if u, err := user.LookupId(id); err == nil {
		return u.Username
	}
	name, _ := getent("passwd", id)
	return name
}

// GroupName is UserName for a group.
func GroupName(id string) string {
	if g, err := user.LookupGroupId(id); err == nil {
		return g.Name
	}
	name, _ := getent("group", id)
	return name
}

func number(text string) (int, bool) {
	id, err := strconv.Atoi(text)
	return id, err == nil
}

func getent(database, key string) (name, id string) {
	if fields := command.Getent(database, key); fields != nil {
		return fields[0], fields[2]
	}
	return "", ""
}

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

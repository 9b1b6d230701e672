package attribute

import (
	"os/user"
	"strconv"

	"homeostat/agent/internal/host/command"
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

package attribute

import (
	"context"
	"os/user"
	"strconv"
	"strings"
	"time"

	"homeostat/agent/internal/command"
)

const directoryPatience = 30 * time.Second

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

// getent finds accounts in LDAP and the like, since without cgo os/user reads only the files in /etc.
func getent(database, key string) (name, id string) {
	var runner command.Runner
	result, err := runner.Run(context.Background(), command.Spec{Args: []string{"/usr/bin/getent", database, key}, Timeout: directoryPatience})
	fields := strings.Split(result.Stdout, ":")
	if err != nil || len(fields) < 3 || fields[0] != key && fields[2] != key {
		return "", ""
	}
	return fields[0], fields[2]
}

package command

import (
	"context"
	"os/user"
	"strings"
	"time"
)

// Without cgo, os/user reads only the files in /etc. These ask the system's programs about accounts in LDAP and the like.

const directoryPatience = 30 * time.Second

// ask returns what a program printed, or "" if it failed.
func ask(args ...string) string {
	result, err := new(Runner).Run(context.Background(), Spec{Args: args, Timeout: directoryPatience})
	if err != nil || result.ExitCode != 0 {
		return ""
	}
	return strings.TrimSpace(result.Stdout)
}

// Getent returns the fields, three or more, of the entry of "passwd" or "group" with that name or number, or nil.
func Getent(database, key string) []string {
	fields := strings.Split(ask("/usr/bin/getent", database, key), ":")
	if len(fields) < 3 || fields[0] != key && fields[2] != key {
		return nil
	}
	return fields
}

// directoryUser returns nil if there is no such user.
func directoryUser(key string) (account *user.User, groups []string) {
	fields := Getent("passwd", key)
	if len(fields) < 6 {
		return nil, nil
	}
	// A field that is no number must not be read as root's 0.
	for _, id := range fields[2:4] {
		if _, ok := number(id); !ok {
			return nil, nil
		}
	}
	account = &user.User{Username: fields[0], Uid: fields[2], Gid: fields[3], HomeDir: fields[5]}
	return account, strings.Fields(ask("/usr/bin/id", "-G", "--", account.Username))
}

package command

import (
	"context"
	"fmt"
	"os"
	"os/user"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// identity returns the credential for a user and a group, with the environment that goes with it. It is
// nil if the agent has that identity already. A user brings their own groups, and none of the agent's.
func identity(userName, groupName string) (*syscall.Credential, []string, error) {
	uid, gid := uint32(os.Geteuid()), uint32(os.Getegid())
	credential := &syscall.Credential{Uid: uid, Gid: gid}
	var env []string
	if userName != "" {
		account, groups, err := lookupUser(userName)
		if err != nil {
			return nil, nil, err
		}
		credential.Uid, _ = number(account.Uid)
		credential.Gid, _ = number(account.Gid)
		for _, group := range groups {
			if id, ok := number(group); ok {
				credential.Groups = append(credential.Groups, id)
			}
		}
		env = []string{"HOME=" + account.HomeDir, "USER=" + account.Username, "LOGNAME=" + account.Username}
	}
	if groupName != "" {
		id, ok := number(groupName)
		if !ok {
			if group, err := user.LookupGroup(groupName); err == nil {
				id, ok = number(group.Gid)
			} else if fields := Getent("group", groupName); fields != nil {
				id, ok = number(fields[2])
			}
		}
		if !ok {
			return nil, nil, fmt.Errorf("there is no group %q: create it, or give its number", groupName)
		}
		credential.Gid = id
	}
	if credential.Uid == uid && credential.Gid == gid {
		return nil, env, nil
	}
	if uid != 0 {
		return nil, nil, fmt.Errorf("only root can run a command as another user or group: %w", os.ErrPermission)
	}
	return credential, env, nil
}

// nogroup is for a user number that has no account, who must not keep root's group.
const nogroup = "65534"

func lookupUser(name string) (account *user.User, groups []string, err error) {
	_, numeric := number(name)
	lookup := user.Lookup
	if numeric {
		lookup = user.LookupId
	}
	if account, err = lookup(name); err == nil {
		groups, _ = account.GroupIds() // Without them the command only has fewer rights.
		return account, groups, nil
	}
	if account, groups = directoryUser(name); account != nil {
		return account, groups, nil
	}
	if numeric {
		return &user.User{Uid: name, Gid: nogroup, Username: name, HomeDir: "/"}, []string{nogroup}, nil
	}
	return nil, nil, fmt.Errorf("there is no user %q: create the account, or give its number", name)
}

func number(id string) (uint32, bool) {
	n, err := strconv.ParseUint(id, 10, 32)
	return uint32(n), err == nil
}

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

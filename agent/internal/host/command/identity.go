package command

import (
	"fmt"
	"os"
	"os/user"
	"strconv"
	"syscall"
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

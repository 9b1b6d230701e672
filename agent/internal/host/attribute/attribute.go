// Package attribute reads mode=, owner= and group=, and says what access an object should have.
package attribute

import (
	"fmt"
	"slices"
	"strings"

	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
)

// Wanted is what a rule asks of an object's access. The zero value asks nothing.
type Wanted struct {
	mode           mode
	owners, groups []string
	// exactFolders stops read permission from bringing search permission with it.
	exactFolders bool
}

// Read takes mode=, owner=, group= and rxdirs=.
func Read(r *rule.Reader) Wanted {
	w := Wanted{owners: readNames(r, "owner"), groups: readNames(r, "group"), exactFolders: !r.Bool("rxdirs", true)}
	if v, ok := r.Value("mode"); ok {
		w.mode = readMode(r, v)
	}
	return w
}

func readMode(r *rule.Reader, v rule.Value) mode {
	m, ok := parseMode(v.Text)
	if !ok {
		r.Fail(v, fmt.Sprintf("mode cannot be %q", v.Text), "write it in octal, as 644, or as for chmod, as u+rw,go-w")
	} else if last := strings.LastIndex(v.Text, ","); last >= 0 && strings.Trim(v.Text, "01234567,") == "" {
		r.Warn(v.Place, "a file has one mode, so of "+v.Text+" only "+v.Text[last+1:]+" counts", "give one mode")
	}
	return m
}

// ModeTest reads a mode, and returns a test for permissions that it would leave as they are.
func ModeTest(r *rule.Reader, v rule.Value) func(permissions uint32) bool {
	m := readMode(r, v)
	return func(permissions uint32) bool { return m.apply(permissions, false, false) == permissions }
}

// Resolve looks up the names. It belongs in Plan, since an earlier rule may have added the user.
func (w Wanted) Resolve() (Goal, error) {
	uids, err := lookUp(w.owners, "user", userID)
	if err != nil {
		return Goal{}, err
	}
	gids, err := lookUp(w.groups, "group", groupID)
	return Goal{mode: w.mode, exactFolders: w.exactFolders, uids: uids, gids: gids}, err
}

// Goal is Wanted with numbers for names. Any of several owners will do; the first is the one to set.
type Goal struct {
	mode         mode
	exactFolders bool
	uids, gids   []int
}

// HasMode is true if the rule gave mode=.
func (g Goal) HasMode() bool { return g.mode != nil }

// Access is what becomes of base, the access that an object of the type has or would have by default.
func (g Goal) Access(base plan.Access, kind safefs.Type) plan.Access {
	to := plan.Access{Mode: base.Mode, UID: choose(g.uids, base.UID), GID: choose(g.gids, base.GID)}
	if kind == safefs.Link {
		return to
	}
	// As with chown, a program does not come to run as its new owner unless the mode says so.
	if kind != safefs.Folder && (to.UID != base.UID || to.GID != base.GID) {
		to.Mode &^= 0o6000
	}
	to.Mode = g.mode.apply(to.Mode, kind == safefs.Folder, !g.exactFolders)
	return to
}

// Fix returns the change that an existing object needs, or nothing.
func (g Goal) Fix(e safefs.Entry) []plan.Change {
	has := plan.AccessOf(e)
	if to := g.Access(has, e.Type); to != has {
		return []plan.Change{plan.SetAccess{File: e, To: to}}
	}
	return nil
}

func choose(allowed []int, has int) int {
	if len(allowed) == 0 || slices.Contains(allowed, has) {
		return has
	}
	return allowed[0]
}

// NewFileMode is for a file that a rule makes without saying who may read it.
const NewFileMode = 0o600

// New is the access for an object that is to be made: by default 0755 for a folder, and NewFileMode otherwise.
func (g Goal) New(kind safefs.Type) plan.Access {
	base := plan.Access{Mode: NewFileMode, UID: plan.Keep, GID: plan.Keep}
	if kind == safefs.Folder {
		base.Mode = 0o755
	}
	return g.Access(base, kind)
}

// Asks is false if a rule gives no mode, owner or group.
func (w Wanted) Asks() bool { return w.mode != nil || w.owners != nil || w.groups != nil }

// Clash returns the option, of mode, owner and group, in which no file or folder can please both. It is
// "" if there is none. It looks no name up.
func (w Wanted) Clash(other Wanted, folder bool) string {
	agree := func(start uint32) bool {
		bits := other.mode.apply(w.mode.apply(start, folder, !w.exactFolders), folder, !other.exactFolders)
		return w.mode.apply(bits, folder, !w.exactFolders) == bits
	}
	switch {
	case !agree(0) && !agree(allBits):
		return "mode"
	case disjoint(w.owners, other.owners):
		return "owner"
	case disjoint(w.groups, other.groups):
		return "group"
	}
	return ""
}

// disjoint is true if two lists surely share no account. A name may stand for any number, but root is 0.
func disjoint(these, those []string) bool {
	isNumber := func(name string) bool { return strings.Trim(name, "0123456789") == "" }
	maySame := func(a, b string) bool {
		if isNumber(b) {
			a, b = b, a
		}
		if isNumber(a) && !isNumber(b) {
			return (a == "0") == (b == "root" || b == "wheel")
		}
		return a == b
	}
	return len(these) > 0 && len(those) > 0 && !slices.ContainsFunc(these, func(a string) bool {
		return slices.ContainsFunc(those, func(b string) bool { return maySame(a, b) })
	})
}

package recordfile

import (
	"maps"
	"path"
	"slices"
	"strings"
)

const (
	ipForward       = "net.ipv4.ip_forward"
	acceptRedirects = "net.ipv4.conf.all.accept_redirects"
)

func sysctl() *Format {
	f := declared(Declaration{"Record": "<key> = <value:words>", "Comment": "# ;"})
	f.spell, f.generic = sysctlKey, false
	f.alias = func(key string) string {
		if key == "net.ipv4.conf.all.forwarding" {
			return ipForward
		}
		return key
	}
	f.precedes = func(a, b record) bool { return alsoSets(a.key[0], b.key[0]) }
	f.undoes = f.precedes
	f.judge = f.judgeSysctl
	return f
}

// sysctlKey follows sysctl.d(5): a leading "-" only silences errors, and if the first separator is a
// slash, dots and slashes change places.
func sysctlKey(key string) string {
	key = strings.TrimPrefix(strings.TrimPrefix(key, "-"), "/")
	if i := strings.IndexAny(key, "./"); i >= 0 && key[i] == '/' {
		return strings.NewReplacer("/", ".", ".", "/").Replace(key)
	}
	return key
}

// alsoSets is true if the kernel passes a write to the first key on to the second.
func alsoSets(broad, narrow string) bool {
	if broad == ipForward {
		return narrow == acceptRedirects || strings.HasPrefix(narrow, "net.ipv4.conf.") && strings.HasSuffix(narrow, ".forwarding")
	}
	name, forAll := strings.CutPrefix(broad, "net.ipv6.conf.all.")
	return forAll && broad != narrow && slices.Contains([]string{"forwarding", "disable_ipv6", "addr_gen_mode", "ignore_routes_with_linkdown"}, name) &&
		strings.HasPrefix(narrow, "net.ipv6.conf.") && strings.HasSuffix(narrow, "."+name)
}

// zeroes is true for two keys that give one limit in different units, so that writing either sets the other to 0.
func zeroes(a, b string) bool {
	return slices.Contains([][2]string{
		{"vm.dirty_bytes", "vm.dirty_ratio"}, {"vm.dirty_background_bytes", "vm.dirty_background_ratio"}, {"vm.overcommit_kbytes", "vm.overcommit_ratio"},
	}, [2]string{min(a, b), max(a, b)})
}

// lastWord returns the line that decides a key when the lines are applied in order at boot, and the value that it leaves.
func lastWord(entries []entry, key string) (winner entry, value string) {
	forwarding := "0"
	for _, e := range entries {
		written, given := e.key[0], e.values[1]
		unchanged := written == ipForward && given == forwarding // Then the kernel passes nothing on.
		if written == ipForward {
			forwarding = given
		}
		switch {
		case written == key:
			winner, value = e, given
		case zeroes(written, key) && given != "0":
			winner, value = e, "0"
		case unchanged || !alsoSets(written, key):
		case key != acceptRedirects:
			winner, value = e, given
		case given == "0":
			winner, value = e, "1"
		default:
			winner, value = e, "0"
		}
	}
	return winner, value
}

func (f *Format) judgeSysctl(change Change) ([]Finding, error) {
	atBoot, byCommand, err := sysctlFiles(change)
	if err != nil {
		return nil, err
	}
	isOwn := func(file File) bool { return file.Own }
	if !slices.ContainsFunc(byCommand, isOwn) {
		if i := slices.IndexFunc(atBoot, func(file File) bool { return path.Base(file.Path) == path.Base(change.Path) }); i >= 0 {
			return change.unread("%s is read in place of this file", atBoot[i].Path), nil
		}
		return change.unread("only files whose names end in .conf are read"), nil
	}
	findings := f.judgeReading(change.Claims, byCommand)
	if findings == nil && slices.ContainsFunc(atBoot, isOwn) {
		findings = f.judgeReading(change.Claims, atBoot)
	}
	return findings, nil
}

func (f *Format) judgeReading(claims []Claim, files []File) []Finding {
	var entries []entry
	for _, file := range files {
		entries = slices.AppendSeq(entries, f.entries(file))
	}
	var findings []Finding
	for _, c := range claims {
		if c.Verb == Protect || !c.hasValue() {
			continue
		}
		switch winner, value := lastWord(entries, c.Bucket()); {
		case c.Verb == Assert && value != c.record.values[1]:
			findings = append(findings, notInForce(c, "%s is applied later, and wins; change or retract it there", winner))
		case c.Verb == Retract && c.covers(winner.record):
			findings = append(findings, notInForce(c, "%s sets it too; retract it there", winner))
		}
	}
	return findings
}

// sysctlFiles returns the files in the order in which systemd reads them, and in that of sysctl --system, which adds
// sysctl.conf. Both take the files of all their folders by name, and of two with one name, that in the earlier folder.
func sysctlFiles(change Change) (atBoot, byCommand []File, err error) {
	folder := path.Dir(change.Path)
	if path.Base(change.Path) == "sysctl.conf" && path.Base(folder) != "sysctl.d" {
		folder += "/sysctl.d"
	}
	if path.Base(folder) != "sysctl.d" {
		return nil, []File{change.file()}, nil
	}
	folders, last := sysctlFolders(path.Dir(folder))
	if path.Dir(change.Path) != folder {
		last = change.Path
	}
	byName := map[string]File{}
	for _, folder := range slices.Backward(folders) {
		files, err := change.Files.Glob(path.Join(folder, "sysctl.d/*.conf"))
		if err != nil {
			return nil, nil, err
		}
		for _, file := range files {
			byName[path.Base(file.Path)] = file
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		atBoot = append(atBoot, byName[name])
	}
	final, err := change.Files.Glob(last)
	return atBoot, slices.Concat(atBoot, final), err
}

// sysctlFolders returns the folders that may have a sysctl.d, and the path of sysctl.conf. They lie under the same root
// as the given one, which need not be the host's.
func sysctlFolders(one string) (folders []string, last string) {
	standard := []string{"/etc", "/run", "/usr/local/lib", "/usr/lib", "/lib"}
	for _, ending := range standard {
		if root, ok := strings.CutSuffix(one, ending); ok {
			for _, folder := range standard {
				folders = append(folders, root+folder)
			}
			return folders, root + "/etc/sysctl.conf"
		}
	}
	return []string{one}, path.Join(one, "sysctl.conf")
}

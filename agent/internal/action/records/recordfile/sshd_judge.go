package recordfile

import (
	"fmt"
	"net"
	"path"
	"slices"
	"strings"
)

const (
	// sshdFolder is where sshd looks for an Include that is not absolute.
	sshdFolder = "/etc/ssh"
	// maxIncludeDepth is sshd's own limit. maxIncludes bounds the work on files that include each other many times.
	maxIncludeDepth = 16
	maxIncludes     = 10_000
)

// scope says which connections a line of sshd_config is for.
type scope int

const (
	// global lines come before any Match.
	global scope = iota
	// everyone is for a Match block that holds for all connections. Like any that holds, it overrides the global lines.
	everyone
	someone
)

// setting is a record that sshd reads, or one word of a list.
type setting struct {
	entry
	scope scope
	// viaOwn is true in the rule's own file, and in those that it includes.
	viaOwn bool
}

// sshdConfig is a file and all that it includes, in the order in which sshd reads them.
type sshdConfig struct {
	*Format
	files    Files
	settings []setting
	included int
	// reachesOwn is true if the rule's own file is read, and ownIsGeneral if that is for all connections.
	reachesOwn, ownIsGeneral bool
}

func (s *sshdConfig) load(file File, outer scope, viaOwn bool, depth int) error {
	if s.included++; depth > maxIncludeDepth || s.included > maxIncludes {
		return fmt.Errorf("%s is included too deeply or too often, perhaps by itself, and sshd would refuse it", file.Path)
	}
	if file.Own {
		viaOwn, s.reachesOwn, s.ownIsGeneral = true, true, s.ownIsGeneral || outer != someone
	}
	current := outer
	for e := range s.entries(file) {
		if e.key[0] == "match" {
			current = max(outer, scopeOf(e.values[1]))
			continue
		}
		for _, e.record = range e.parts() {
			s.settings = append(s.settings, setting{e, current, viaOwn})
			if e.key[0] != "include" {
				continue
			}
			if err := s.include(strings.ReplaceAll(e.values[1], "\x00", " "), current, viaOwn, depth); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *sshdConfig) include(pattern string, current scope, viaOwn bool, depth int) error {
	if !path.IsAbs(pattern) {
		pattern = sshdFolder + "/" + pattern
	}
	files, err := s.files.Glob(pattern)
	for _, file := range files {
		if err == nil {
			err = s.load(file, current, viaOwn, depth+1)
		}
	}
	return err
}

func scopeOf(criteria string) scope {
	words := strings.Fields(strings.ReplaceAll(criteria, "=", " "))
	if len(words) == 1 && strings.EqualFold(words[0], "all") {
		return everyone
	}
	for pair := range slices.Chunk(words, 2) {
		patterns := strings.Split(pair[len(pair)-1], ",")
		if strings.Contains(pair[len(pair)-1], "!") || !slices.Contains(patterns, "*") && !slices.Contains(patterns, "0.0.0.0/0") {
			return someone
		}
	}
	return everyone
}

// loadSSHD starts from the sshd_config, in the file's folder or the one above, that includes it. read is false for a
// file in sshd_config.d that is passed over. Any other file is taken as a configuration of its own.
func (f *Format) loadSSHD(change Change) (config *sshdConfig, read bool, err error) {
	folder := path.Dir(change.Path)
	for _, place := range []string{folder, path.Dir(folder)} {
		mains, err := change.Files.Glob(path.Join(place, "sshd_config"))
		if err != nil {
			return nil, false, err
		} else if len(mains) == 0 || path.Base(change.Path) == "sshd_config" {
			continue
		}
		config = &sshdConfig{Format: f, files: change.Files}
		if err := config.load(mains[0], global, false, 0); err != nil || config.ownIsGeneral {
			return config, true, err
		} else if !config.reachesOwn && place != folder && path.Base(folder) == "sshd_config.d" {
			return config, false, nil
		}
	}
	config = &sshdConfig{Format: f, files: change.Files}
	return config, true, config.load(change.file(), global, false, 0)
}

func (f *Format) judgeSSHD(change Change) ([]Finding, error) {
	config, read, err := f.loadSSHD(change)
	if err != nil {
		return nil, err
	} else if !read {
		return change.unread("no Include in %s names this file", path.Join(path.Dir(change.Path), "../sshd_config")), nil
	}
	var findings []Finding
	before := f.parse(change.Before)
	for _, c := range change.Claims {
		if remedy, unknown := f.Unknown(c); unknown && !change.Validated && before.concerning(c) == nil {
			findings = append(findings, Finding{Harmful, fmt.Sprintf("%s is refused: sshd does not start with a keyword that it does not know; %s", c, remedy)})
		}
		for _, part := range c.parts() {
			var finding Finding
			switch c.Verb {
			case Assert:
				finding = config.judgeAssertion(part)
			case Retract:
				finding = config.judgeRetraction(part, before.concerning(part) != nil)
			}
			if finding.Text != "" {
				findings = append(findings, finding)
				break
			}
		}
	}
	return findings, nil
}

// general returns the lines of a keyword that count for a connection which no particular Match block sets apart.
func (s *sshdConfig) general(keyword string) []setting {
	all := s.where(func(e setting) bool { return e.key[0] == keyword && e.scope != someone })
	overriding := slices.DeleteFunc(slices.Clone(all), func(e setting) bool { return e.scope == global })
	if len(overriding) > 0 && !slices.Contains(keywords(sshdGlobal), keyword) {
		return overriding
	}
	return all
}

func (s *sshdConfig) where(fits func(setting) bool) []setting {
	var found []setting
	for _, e := range s.settings {
		if fits(e) {
			found = append(found, e)
		}
	}
	return found
}

func (s *sshdConfig) judgeAssertion(c Claim) Finding {
	keyword := c.Bucket()
	lines := s.general(keyword)
	meets := func(e setting) bool { return c.covers(e.record) }
	switch rival := slices.IndexFunc(lines, func(e setting) bool { return !meets(e) }); {
	case keyword == "subsystem":
		if both := s.where(func(e setting) bool { return c.concerns(e.record) && e.scope != someone }); len(both) > 1 {
			return Finding{Harmful, fmt.Sprintf("%s is refused: %s and %s would both define it, and sshd may not start then", c, both[0].entry, both[1].entry)}
		}
	case keyword == "port":
		if addresses := s.general("listenaddress"); len(addresses) > 0 && !slices.ContainsFunc(addresses, func(e setting) bool { return listensOn(e.key[1], c.record.key[1]) }) {
			return notInForce(c, "every ListenAddress has a port of its own, as at %s", addresses[0].entry)
		}
	case rival < 0 || slices.Contains(s.repeats, keyword) && slices.ContainsFunc(lines, meets):
	case lines[rival].scope == everyone && !slices.ContainsFunc(lines[:rival], meets):
		return notInForce(c, "%s is in a Match block for every connection, and wins; change it there", lines[rival].entry)
	case rival == 0:
		return notInForce(c, "sshd reads %s first, and that wins; assert it in that file, or retract it there", lines[rival].entry)
	case slices.Contains(keywords(sshdEitherWins), keyword):
		return notInForce(c, "%s sets it too, and for this keyword the last line may win; retract it there", lines[rival].entry)
	}
	if apart := s.where(func(e setting) bool { return e.scope == someone && e.key[0] == keyword && !meets(e) }); apart != nil && keyword != "include" {
		return Finding{Exception, fmt.Sprintf("%s does not hold for the connections of the Match block around %s", c, apart[0].entry)}
	}
	return Finding{}
}

// listensOn is true for an address that takes its ports from Port, or has that very one.
func listensOn(address, port string) bool {
	_, own, err := net.SplitHostPort(address)
	return err != nil || own == port
}

// judgeRetraction holds a keyword alone against the rule's file and what that includes, and a value against all that
// sshd reads. removed is true if the change takes such a record out.
func (s *sshdConfig) judgeRetraction(c Claim, removed bool) Finding {
	keyword := c.Bucket()
	lines := s.general(keyword)
	if len(lines) == 0 && removed && c.hasValue() && (keyword == "allowusers" || keyword == "allowgroups") {
		return Finding{Harmful, fmt.Sprintf("%s is refused: without any name, sshd would let everyone in; assert another, or retract the keyword alone", c)}
	}
	if len(lines) == 0 && slices.Equal(c.record.key, []string{"port", "22"}) {
		return notInForce(c, "sshd listens on 22 unless it is given another Port; assert one")
	}
	if len(lines) > 0 && !slices.Contains(s.repeats, keyword) && !slices.Contains(keywords(sshdEitherWins), keyword) {
		lines = lines[:1]
	}
	for _, e := range lines {
		if c.covers(e.record) && (e.viaOwn || c.hasValue()) {
			return notInForce(c, "%s sets it too; retract it there", e.entry)
		}
	}
	return Finding{}
}

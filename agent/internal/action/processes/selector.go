package processes

import (
	"fmt"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"homeostat/agent/internal/host/proctable"
	"homeostat/agent/internal/host/selection"
	"homeostat/agent/internal/rule"
)

// selector chooses the processes that a rule is about.
type selector struct {
	pattern rule.Pattern
	// only, unless nil, takes the pattern's place.
	only             []proctable.ID
	include, exclude []string
	filters          []filter
	// zombies is true if the rule asks for them. Otherwise a dead daemon would count as running.
	zombies bool
}

func readSelector(r *rule.Reader, signals bool) selector {
	subject := r.Rule.Subject
	s := selector{
		pattern: r.Pattern(subject),
		only:    r.Rule.Processes,
		include: selection.Patterns(r, "include"),
		exclude: selection.Patterns(r, "exclude"),
	}
	if !subject.IsProcesses() && slices.ContainsFunc(subject.Culprits(), func(v rule.CulpritVariable) bool { return v.Kind() != rule.CulpritAddress }) {
		r.Fail(rule.Value{Place: subject.Place}, "a pattern that holds a culprit would also match innocent processes",
			`write "$(culprit_pids_X)" alone, and narrow it with include= or filter=`)
	}
	s.zombies = strings.Contains(subject.Text+strings.Join(s.include, " "), "defunct")
	for _, name := range r.All("filter") {
		f := readFilter(r, name)
		s.filters, s.zombies = append(s.filters, f), s.zombies || f.has("Status")
	}
	for _, gap := range subject.Gaps {
		if gap.Undefined {
			r.Fail(subject, fmt.Sprintf("the pattern holds the undefined variable %q", gap.Name), "define it in control")
		} else if signals {
			r.Fail(subject, fmt.Sprintf("the pattern holds the empty variable %q, and this rule signals", gap.Name),
				"give the variable a value, or guard the rule")
		}
	}
	narrowed := len(s.filters) > 0 || len(s.include) > 0 && !slices.Contains(s.include, "")
	if signals && !narrowed && len(subject.Gaps) == 0 && s.pattern.MatchString("\x01") {
		r.Fail(subject, fmt.Sprintf("%q matches every process, and this rule signals", subject.Text),
			"name the program, or add include= or filter=")
	}
	return s
}

func (s selector) defines() []string {
	var classes []string
	for _, f := range s.filters {
		classes = slices.Concat(classes, f.Define, f.ElseDefine)
	}
	return classes
}

// choose returns the matches, which never include the process self or its ancestors. ancestor is one of
// those that runs the very program that the pattern names, as cron may, or 0.
func (s selector) choose(host *rule.Host, table []proctable.Process, self int) (matches []row, ancestor int) {
	lineage, owners, now := proctable.Lineage(table, self), owners{}, host.Now()
	for _, p := range table {
		if p.PID == self || p.Zombie() && !s.zombies {
			continue
		}
		row := newRow(p, owners.name(p.UID), now)
		switch {
		case !s.names(row):
		case !lineage[p.PID]:
			if !slices.ContainsFunc(s.filters, func(f filter) bool { return !f.apply(host, row) }) {
				matches = append(matches, row)
			}
		case s.isProgram(proctable.Executable(p.PID)) &&
			!slices.ContainsFunc(s.filters, func(f filter) bool { return !f.passes(row, now) }):
			ancestor = p.PID
		}
	}
	return matches, ancestor
}

func (s selector) names(r row) bool {
	inLine := func(text string) bool { return strings.Contains(r.line, text) || wildcard(text, r.line) }
	return (slices.Contains(s.only, r.ID) || s.only == nil && (s.pattern.MatchString(r.line) || s.pattern.MatchString(r.Command))) &&
		(len(s.include) == 0 || slices.ContainsFunc(s.include, inLine)) && !slices.ContainsFunc(s.exclude, inLine)
}

// wildcard looks for a pattern anywhere in a line, in which a slash is nothing special.
func wildcard(pattern, line string) bool {
	flat := strings.NewReplacer("/", "\x00")
	return selection.HasWildcard(pattern) && selection.Match("*"+flat.Replace(pattern)+"*", flat.Replace(line))
}

// isProgram is true if the pattern spells a program's whole path or name, and is no catch-all.
func (s selector) isProgram(path string) bool {
	found := s.pattern.FindString(path)
	name := filepath.Base(path)
	return path != "" && !s.pattern.MatchString("\x01") && (found == path || s.pattern.FindString(name) == name)
}

// row is a process as patterns and filters see it.
type row struct {
	proctable.Process
	owner string
	// line has the columns of ps auxww, with one space between them.
	line string
}

func newRow(p proctable.Process, owner string, now time.Time) row {
	if p.Zombie() {
		p.Command += " <defunct>"
	}
	age, layout := max(now.Sub(p.Started), time.Second), "15:04"
	if age >= 24*time.Hour {
		layout = "Jan02"
	}
	seconds := int(p.CPU.Seconds())
	return row{p, owner, fmt.Sprintf("%s %d %.1f %.1f %d %d %s %s %s %d:%02d %s",
		owner, p.PID, 100*p.CPU.Seconds()/age.Seconds(), p.MemoryShare, p.Virtual, p.Resident,
		p.Terminal, p.State, p.Started.Format(layout), seconds/60, seconds%60, p.Command)}
}

// owners remembers the names of users.
type owners map[int]string

func (o owners) name(uid int) string {
	if _, ok := o[uid]; !ok {
		o[uid] = strconv.Itoa(uid)
		if account, err := user.LookupId(o[uid]); err == nil {
			o[uid] = account.Username
		}
	}
	return o[uid]
}

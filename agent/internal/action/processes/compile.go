package processes

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"homeostat/agent/internal/action/shell"
	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/rule"
)

// Section describes processes, for the table of sections.
var Section = &rule.Section{
	Name: "processes", Syntax: rule.Processes, Compile: compile,
	Options:        "signal matches timeout action include exclude filter useshell umask" + rule.CommandOptions,
	RepairSetsElse: true, VerifySkips: "the host's processes are not in the view",
}

// compile reads a rule of processes.
func compile(r *rule.Reader) rule.Action {
	if r.Rule.IsCall {
		return compileOptionString(r)
	}
	a := action{name: r.Rule.Subject.Text, signal: readSignal(r), mode: r.Choice("action", "signal", "signal", "do", "warn", "bymatch")}
	if a.mode == "do" {
		a.mode = "signal"
	}
	a.selector = readSelector(r, a.Destroys())
	if v, ok := r.Value("matches"); ok {
		expected, ok := parseBound(v.Text)
		if !ok {
			r.Fail(v, fmt.Sprintf("matches cannot be %q", v.Text), "write matches=3, matches=>3 for at least 3, or matches=<3 for at most 3")
		}
		a.expected = &expected
	} else if a.mode == "bymatch" {
		r.Fail(rule.Value{Place: r.Rule.Place}, "action=bymatch needs matches=", "say how many are expected, as in matches=<10")
	}
	if r.Rule.Restart != nil {
		a.restart = new(shell.Read(r, *r.Rule.Restart, command.DefaultTimeout))
		return a
	}
	for _, name := range []string{"useshell", "umask", "chdir", "chroot", "timeout", "noabspath", "owner", "group"} {
		for _, v := range r.All(name) {
			if problem := name + "= is for the restart command, and this rule has none"; name == "owner" && a.Destroys() {
				r.Fail(v, problem, "to signal only one user's processes, use a filter with Owner")
			} else {
				r.Warn(v.Place, problem, "remove the option")
			}
		}
	}
	return a
}

func readSignal(r *rule.Reader) syscall.Signal {
	v, ok := r.Value("signal")
	if !ok {
		return 0
	}
	signal := unix.SignalNum("SIG" + strings.TrimPrefix(strings.ToUpper(v.Text), "SIG"))
	if n, err := strconv.Atoi(v.Text); err == nil && unix.SignalName(syscall.Signal(n)) != "" {
		signal = syscall.Signal(n)
	} else if strings.EqualFold(v.Text, "iot") {
		signal = syscall.SIGABRT
	}
	if signal == 0 {
		r.Fail(v, fmt.Sprintf("%q is not a signal", v.Text), "use a name such as hup, term, kill or usr1")
	}
	return signal
}

// compileOptionString accepts those options of ps that list every process, as the agent always does.
func compileOptionString(r *rule.Reader) rule.Action {
	for _, v := range r.Rule.Arguments {
		letters, _, _ := strings.Cut(strings.TrimSpace(v.Text), " ")
		all := strings.ContainsAny(letters, "eA") || strings.Contains(letters, "a") && strings.Contains(letters, "x")
		if all || v.Pending {
			r.Warn(v.Place, "SetOptionString has no effect: patterns always see the lines of ps auxww", "remove it")
		} else {
			r.Fail(v, fmt.Sprintf("ps %s would list only some processes, but patterns always see them all", v.Text),
				"remove SetOptionString, and narrow the rules with a filter")
		}
	}
	return nothing{}
}

type nothing struct{}

func (nothing) Plan(context.Context, *rule.Host) (rule.Branch, error) { return rule.ByChange, nil }

// bound is a number that is to be met exactly or, with a sign of '<' or '>', at most or at least.
type bound struct {
	sign string
	n    int64
}

func parseBound(text string) (bound, bool) {
	parts := regexp.MustCompile(`^=?([<>]?)=?(\d{1,18})$`).FindStringSubmatch(text)
	if parts == nil {
		return bound{}, false
	}
	n, _ := strconv.ParseInt(parts[2], 10, 64)
	return bound{parts[1], n}, true
}

func (b bound) admits(n int64) bool {
	return n == b.n || b.sign == "<" && n < b.n || b.sign == ">" && n > b.n
}

func (b bound) String() string {
	return map[string]string{"<": "at most ", ">": "at least "}[b.sign] + strconv.FormatInt(b.n, 10)
}

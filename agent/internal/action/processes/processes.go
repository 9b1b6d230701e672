// Package processes counts, signals and restarts the processes that match a pattern.
package processes

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"homeostat/agent/internal/action/shell"
	"homeostat/agent/internal/analysis/claim"
	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/host/proctable"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
)

type action struct {
	name     string
	selector selector
	// mode is signal, warn or bymatch.
	mode string
	// signal is 0, and restart and expected are nil, if the rule gives none.
	signal   syscall.Signal
	restart  *shell.Command
	expected *bound
}

func (a action) Destroys() bool { return a.signal != 0 && a.mode != "warn" }

func (a action) Defines() []string { return a.selector.defines() }

// Plan's Branch says whether any process matched, before any repair.
func (a action) Plan(_ context.Context, host *rule.Host) (rule.Branch, error) {
	table, err := proctable.Read()
	if err != nil {
		return rule.ByChange, err
	}
	matches, ancestor := a.selector.choose(host, table, os.Getpid())
	host.Submit(a.step(matches, ancestor))
	if len(matches) > 0 {
		return rule.Yes, nil
	}
	return rule.No, nil
}

// step decides what to do. ancestor is the PID of the agent's ancestor that is the rule's very program, or 0.
func (a action) step(matches []row, ancestor int) plan.Step {
	step := plan.Step{Object: a.name}
	miscounted := a.expected != nil && !a.expected.admits(int64(len(matches)))
	signals := a.signal != 0 && len(matches) > 0 && (a.mode == "signal" || a.mode == "bymatch" && miscounted)
	bounces := signals && a.restart != nil && (a.signal == syscall.SIGTERM || a.signal == syscall.SIGKILL)
	missing := a.restart != nil && len(matches) == 0
	if ancestor != 0 && (bounces || missing) {
		// Ending the others would leave the service down, and a restart would be a second copy.
		reason := fmt.Sprintf("the agent was started by this very program (PID %d), so it cannot restart it", ancestor)
		if a.Destroys() && (a.mode == "signal" || miscounted) {
			return plan.Step{Object: a.name, Wrong: reason}
		}
		return plan.Step{Object: a.name, Skipped: reason}
	}
	if signals {
		change := plan.Signal{Signal: a.signal, Await: bounces}
		for _, match := range matches {
			change.Processes = append(change.Processes, match.ID)
		}
		step.Changes = append(step.Changes, change)
	}
	if bounces || missing && a.mode != "warn" {
		// If the command cannot run, nothing is signalled either.
		run, err := a.restart.Change()
		step.Changes, step.Err = append(step.Changes, run), err
	}
	step.Wrong = a.complaint(matches, miscounted, len(step.Changes) > 0)
	return step
}

// complaint says what is amiss and is not being repaired, or "".
func (a action) complaint(matches []row, miscounted, acting bool) string {
	// A rule that only restarts wants its process; any other is about processes that should not be there.
	wanted := a.restart != nil && (a.signal == 0 || len(matches) == 0)
	switch {
	case miscounted && (!acting || a.mode == "signal" && len(matches) > 0):
		return fmt.Sprintf("%s, and %s expected", count(matches), a.expected)
	case a.mode == "warn" && a.expected == nil && wanted == (len(matches) == 0):
		return count(matches)
	}
	return ""
}

// count names processes by PID alone, since arguments may hold secrets and reports are mailed.
func count(matches []row) string {
	const shown = 10
	switch len(matches) {
	case 0:
		return "no process matches"
	case 1:
		return fmt.Sprintf("1 process matches (PID %d)", matches[0].PID)
	}
	text := fmt.Sprintf("%d processes match (PID %d", len(matches), matches[0].PID)
	for _, match := range matches[1:min(len(matches), shown)] {
		text += fmt.Sprintf(", %d", match.PID)
	}
	if len(matches) > shown {
		text += ", ..."
	}
	return text + ")"
}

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

// Claims implements claim.Claimer.
func (a action) Claims(func(string) bool) []claim.Claim {
	c := claim.Claim{Kind: claim.Setting, Object: "the process " + a.name}
	switch {
	case a.restart != nil && a.mode != "warn":
		c.Value, c.Does = "running", "starts %s"
	case a.mode == "signal" && (a.signal == syscall.SIGTERM || a.signal == syscall.SIGKILL) && len(a.selector.include)+len(a.selector.exclude)+len(a.selector.filters) == 0:
		c.Value, c.Does = "ended", "ends %s"
	default:
		return nil
	}
	return []claim.Claim{c}
}

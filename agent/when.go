package agent

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"homeostat/agent/internal/engine"
	"homeostat/internal/class/classexpr"
	"homeostat/internal/class/spelling"
	"homeostat/internal/state/statedir"
	"homeostat/internal/units"
)

const pollInterval = 200 * time.Millisecond

// Gate asks whether a class expression holds.
type Gate struct {
	Expression string
	// RunDirs are where to look for the feed, in order.
	RunDirs []string
	// Dirs, unless it is zero, is where SetState keeps its classes.
	Dirs statedir.Dirs
	// Wait is how long a false expression is given to come true.
	Wait time.Duration
	// Notify is told, at most once each, that the feed is not fresh and that waiting has begun.
	Notify func(message string)
}

// Decision is a Gate's answer.
type Decision struct {
	Expression string `json:"expression"`
	Holds      bool   `json:"holds"`
	// Fresh is whether a running daemon stood behind the feed.
	Fresh         bool                `json:"fresh"`
	BlockedBy     []classexpr.Blocker `json:"blocked_by"`
	WaitedSeconds float64             `json:"waited_seconds"`
}

// Reason names the classes that keep the expression false.
func (d Decision) Reason() string {
	reasons := make([]string, len(d.BlockedBy))
	for i, blocker := range d.BlockedBy {
		reasons[i] = blocker.String()
	}
	return strings.Join(reasons, ", ")
}

// Decide evaluates the expression until it holds or Wait has passed. Time and host classes stay as
// they were at the start, so a job due at six may still start at seven. It fails only for an
// expression that is malformed or misspelt.
func (g Gate) Decide() (Decision, error) {
	expr, err := classexpr.Parse(g.Expression)
	if err != nil {
		return Decision{}, classexpr.PointAt(g.Expression, err)
	}
	start := time.Now()
	fixed := engine.FixedClasses(start)
	q := question{expr: expr, notify: g.Notify}
	for now, waiting := start, false; ; now, waiting = time.Now(), true {
		kept, err := persistentClasses(g.Dirs, now)
		if err != nil && !waiting {
			g.Notify("warning: " + err.Error())
		}
		q.own = slices.Concat(fixed, kept)
		decision, err := q.ask(engine.ReadFeed(g.RunDirs, now))
		if err != nil {
			return Decision{}, classexpr.PointAt(g.Expression, err)
		}
		waited := now.Sub(start)
		if decision.Holds || waited >= g.Wait {
			decision.Expression, decision.WaitedSeconds = g.Expression, waited.Round(time.Millisecond).Seconds()
			return decision, nil
		}
		if !waiting {
			g.Notify(fmt.Sprintf("waiting up to %s: %s", units.FormatDuration(g.Wait), decision.Reason()))
		}
		time.Sleep(min(pollInterval, g.Wait-waited))
	}
}

// question is an expression that may be put to the feed many times.
type question struct {
	expr *classexpr.Expr
	// own are the classes that are set, apart from the feed's.
	own    []string
	notify func(string)
	warned bool
	// checked is true once the spelling has passed against a list of observables. One that
	// disappears later, as a mount can, is no mistake of the caller's.
	checked bool
}

func (q *question) ask(seen engine.FeedView) (Decision, error) {
	if err := q.checkSpelling(seen.Observables()); err != nil {
		return Decision{}, err
	}
	if !seen.Fresh && !q.warned && (!seen.Missing || q.needsFeed()) {
		q.warned = true
		q.notify("warning: " + seen.Warning)
	}
	blockers := q.expr.Blockers(func(class string) bool { return slices.Contains(q.own, class) || seen.IsSet(class) })
	return Decision{Holds: len(blockers) == 0, Fresh: seen.Fresh, BlockedBy: append([]classexpr.Blocker{}, blockers...)}, nil
}

func (q *question) checkSpelling(observables []string) error {
	if q.checked {
		return nil
	}
	if err := spelling.CheckExpr(q.expr, q.own, observables); err != nil {
		return err
	}
	q.checked = len(observables) > 0
	return nil
}

func (q *question) needsFeed() bool {
	return slices.ContainsFunc(q.expr.Classes(), func(class classexpr.Ref) bool { return spelling.FromFeed(class.Name) })
}

// Exec replaces this process with a command, and returns only if it cannot. With no process in
// between, the command's signals, exit status, terminal and process ID are what its caller expects.
func Exec(command []string) error {
	path, err := exec.LookPath(command[0])
	if err != nil && !errors.Is(err, exec.ErrDot) { // The caller's PATH is theirs to choose, as in a shell.
		return fmt.Errorf("cannot run %s: %w", command[0], errors.Unwrap(err))
	}
	err = syscall.Exec(path, command, os.Environ())
	if errors.Is(err, syscall.ENOEXEC) { // A script with no #! line, which cron's shell would run.
		err = syscall.Exec("/bin/sh", append([]string{"sh", path}, command[1:]...), os.Environ())
	}
	return fmt.Errorf("cannot run %s: %w", command[0], err)
}

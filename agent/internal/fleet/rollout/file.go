package rollout

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"

	"homeostat/agent/internal/fleet/reports"
	"homeostat/internal/class/classexpr"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/text/plaintext"
	"homeostat/internal/text/suggest"
	"homeostat/internal/units"
)

const (
	maxFileBytes = 64 << 10
	maxSteps     = 32
	longestWait  = 30 * 24 * time.Hour
	// defaultTimeout lets a host on the hourly schedule run three times.
	defaultTimeout = 4 * time.Hour
	everyHost      = reports.EveryHost
)

// What a failed step does, unless it names a revision.
const (
	goBack = "back"
	stay   = "halt"
)

// Step gives a revision to some hosts, and watches them.
type Step struct {
	Name string `json:"name"`
	// Revision is as written, and Commit what that stood for when the rollout started.
	Revision string `json:"revision"`
	Commit   string `json:"commit"`
	// Hosts get the revision. Those of them that match WaitFor decide the step.
	Hosts       string        `json:"hosts"`
	WaitFor     string        `json:"wait_for"`
	Watch       time.Duration `json:"watch_ns"`
	Observables []string      `json:"observables"`
	Timeout     time.Duration `json:"timeout_ns"`
	// OnFailure is goBack, stay or a revision, whose commit is then Fallback.
	OnFailure string `json:"on_failure"`
	Fallback  string `json:"fallback,omitempty"`
}

type writtenStep struct {
	Name        string    `toml:"name"`
	Revision    string    `toml:"revision"`
	Hosts       string    `toml:"hosts"`
	WaitFor     string    `toml:"wait_for"`
	Watch       string    `toml:"watch"`
	Observables *[]string `toml:"observables"`
	Timeout     string    `toml:"timeout"`
	OnFailure   string    `toml:"on_failure"`
}

var keys = []string{"name", "revision", "hosts", "wait_for", "watch", "observables", "timeout", "on_failure"}

// readFile returns the steps of a rollout's file, without their commits, or all its mistakes.
func readFile(path string) ([]Step, error) {
	text, err := plaintext.ReadFile(path, maxFileBytes)
	if err != nil {
		return nil, err
	}
	var file struct {
		Step []writtenStep `toml:"step"`
	}
	if err := toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(&file); err != nil {
		return nil, explainDecoding(path, err)
	}
	if len(file.Step) == 0 || len(file.Step) > maxSteps {
		return nil, fmt.Errorf("%s has %d steps; give 1 to %d, each starting with a line [[step]]", path, len(file.Step), maxSteps)
	}
	var steps []Step
	var errs []error
	revision := ""
	for i, written := range file.Step {
		revision = cmp.Or(written.Revision, revision)
		written.Revision = revision
		step, mistakes := written.read()
		step.Name = cmp.Or(step.Name, step.Hosts)
		for _, mistake := range mistakes {
			errs = append(errs, fmt.Errorf("%s: step %d: %s", path, i+1, plaintext.Safe(mistake)))
		}
		steps = append(steps, step)
	}
	return steps, errors.Join(errs...)
}

func (w writtenStep) read() (Step, []string) {
	var mistakes []string
	fail := func(format string, args ...any) { mistakes = append(mistakes, fmt.Sprintf(format, args...)) }
	duration := func(key, text string, fallback time.Duration) time.Duration {
		if text == "" {
			return fallback
		}
		d, err := units.ParseDuration(text)
		if err != nil || d <= 0 || d > longestWait {
			fail(`%s cannot be %q; give a time with its unit, such as "30m", above 0 and at most 30d`, key, text)
		}
		return d
	}
	expression := func(key, text string) string {
		if _, err := classexpr.Parse(text); err != nil {
			fail("%s: %v", key, err)
		}
		return strings.TrimSpace(text)
	}
	s := Step{
		Name: w.Name, Revision: w.Revision, OnFailure: cmp.Or(w.OnFailure, goBack),
		Watch: duration("watch", w.Watch, 0), Timeout: duration("timeout", w.Timeout, defaultTimeout),
		WaitFor: expression("wait_for", cmp.Or(w.WaitFor, everyHost)),
	}
	if w.Revision == "" {
		fail(`it has no revision; name a tag, a branch or a commit, as in revision = "v42"`)
	}
	if w.Hosts == "" {
		fail(`it has no hosts; give a class expression, as in hosts = "canary", or "any" for all`)
	} else {
		s.Hosts = expression("hosts", w.Hosts)
	}
	if w.Observables != nil {
		s.Observables = slices.Compact(slices.Sorted(slices.Values(*w.Observables)))
	}
	switch {
	case w.Watch != "" && w.Observables == nil:
		fail(`it names nothing to watch; add observables = ["host"], or observables = [] to do without the daemons`)
	case w.Watch == "" && len(s.Observables) > 0:
		fail(`it does not say how long to watch; add watch = "30m"`)
	}
	for _, name := range s.Observables {
		if err := feed.ValidName(name); err != nil {
			fail("observables: %q is not an observable; give names as envd status lists them, without wildcards or a class's ending", name)
		}
	}
	return s, mistakes
}

func explainDecoding(path string, err error) error {
	at := func(e *toml.DecodeError, problem string) error {
		line, _ := e.Position()
		return errors.New(path + ":" + strconv.Itoa(line) + ": " + plaintext.Safe(problem))
	}
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		var errs []error
		for _, e := range unknown.Errors {
			key := e.Key()
			problem := fmt.Sprintf("%q is outside a step; start each step with a line [[step]]", strings.Join(key, "."))
			if len(key) > 1 && key[0] == "step" {
				problem = fmt.Sprintf("unknown key %q; did you mean %q?", key[1], suggest.Nearest(key[1], keys))
			}
			errs = append(errs, at(&e, problem))
		}
		return errors.Join(errs...)
	}
	e, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return fmt.Errorf("%s: %w", path, err)
	}
	problem, key := strings.TrimPrefix(e.Error(), "toml: "), e.Key()
	switch {
	case !strings.HasPrefix(problem, "cannot "):
		problem += `; a rollout is TOML, with lines such as hosts = "canary"`
	case len(key) < 2:
		problem = "start each step with a line [[step]]"
	case key[1] == "observables":
		problem = `observables: give a list of names, as in ["cpu", "loadavg"]`
	default:
		problem = key[1] + `: give text in quotes; a time needs its unit, as in "30m"`
	}
	return at(e, problem)
}

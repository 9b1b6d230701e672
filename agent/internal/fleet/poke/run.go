package poke

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"homeostat/agent/internal/runlog/report"
	"homeostat/internal/text/plaintext"
)

// stopGrace is how long a run has to end its commands when the server stops.
const stopGrace = 20 * time.Second

// runReport is what is used of the output of run --json.
type runReport struct {
	report.Run
	Refused bool `json:"refused"`
	Errors  []struct {
		File, Problem string
		Line          int
	} `json:"errors"`
}

// Run runs a policy, as `run -f` takes it, in a process of its own: so it holds locks, and may be ended
// for ExpireAfter, like any other run. program is envagent, with any flag that it needs to find its state.
// If the policy is refused, standIn is asked for the path of a saved copy to run in its place, and may give none.
func Run(ctx context.Context, program []string, policy string, classes []string, standIn func() string) (Outcome, error) {
	defined := "--define=" + strings.Join(append([]string{"poked"}, classes...), ",")
	first, err := spawn(ctx, program, defined, "--file", policy)
	if err != nil || !first.Refused {
		return first, err
	}
	snapshot := standIn()
	if snapshot == "" {
		return first, nil
	}
	second, err := spawn(ctx, program, defined, "--file", policy, "--snapshot", snapshot)
	second.OK = false
	second.Output = cut("The policy is broken, so the last good one was run in its place.\n" + first.Output + second.Output)
	return second, err
}

func spawn(ctx context.Context, program []string, flags ...string) (Outcome, error) {
	arguments := slices.Concat(program[1:], []string{"run", "--json", "--no-splay"}, flags)
	cmd := exec.CommandContext(ctx, program[0], arguments...)
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = stopGrace
	ended := cmd.Run()
	var run runReport
	if err := json.Unmarshal(stdout.Bytes(), &run); err != nil {
		if ended != nil {
			err = ended
		}
		return Outcome{}, fmt.Errorf("the poked run did not finish: %w %.500s", err, plaintext.Safe(strings.TrimSpace(stderr.String())))
	}
	return Outcome{OK: ended == nil, Refused: run.Refused, Dry: run.Dry, Counts: run.Counts, Output: run.text()}, nil
}

// text leaves out diffs, and the rules that do not apply to the host.
func (r *runReport) text() string {
	var text strings.Builder
	for _, warning := range r.Warnings {
		text.WriteString("warning: " + plaintext.Safe(warning) + "\n")
	}
	for _, mistake := range r.Errors {
		place := strings.TrimSuffix(fmt.Sprintf("%s:%d", mistake.File, mistake.Line), ":0")
		text.WriteString("error: " + plaintext.Safe(mistake.Problem+" ("+place+")") + "\n")
	}
	printer := report.Printer{Out: &text}
	for _, ended := range r.Rules {
		for _, step := range ended.Steps {
			step.Diff = ""
			printer.Step(&ended, step, r.Dry, true)
		}
		printer.Rule(&ended, !strings.HasSuffix(ended.Reason, " does not hold"))
		if text.Len() > maxOutputBytes {
			break
		}
	}
	return cut(text.String())
}

func cut(output string) string {
	if len(output) > maxOutputBytes {
		return strings.ToValidUTF8(output[:maxOutputBytes], "") + "\n[cut at 64 KiB; see envagent history on the host]\n"
	}
	return output
}
